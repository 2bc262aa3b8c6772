"""AWS's error replies."""

from typing import Any


class AwsError(Exception):
    """An error reply. Recorded PCS client errors all have status 400, not-found included."""

    def __init__(self, code: str, message: str, status: int = 400, **members: Any) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
        self.members = members


def invalid(message: str, field: str | None = None) -> AwsError:
    if field is None:
        return AwsError("ValidationException", message, reason="other")
    fields = [{"name": field, "message": message}]
    return AwsError("ValidationException", message, reason="fieldValidationFailed", fieldList=fields)


def over_quota(message: str, **members: Any) -> AwsError:
    return AwsError("ServiceQuotaExceededException", message, serviceCode="pcs", **members)
