"""What can go wrong with a call. Types follow error codes: PCS answers HTTP 400 for nearly everything."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions


class AwsError(Exception):
    """Carries AWS's code, message and request ID as given."""

    def __init__(self, code: str, message: str, request_id: str = "") -> None:
        super().__init__(code, message, request_id)
        self.code, self.message, self.request_id = code, message, request_id

    def __str__(self) -> str:
        request = f" (request ID {self.request_id})" if self.request_id else ""
        return f"{self.code}: {self.message}{request}"


class BadCredentials(AwsError):
    """Credentials are missing, rejected by AWS, or belong to another account."""


class Denied(AwsError):
    pass


class NotFound(AwsError):
    pass


class Throttled(AwsError):
    pass


class Busy(AwsError):
    """A conflict or a full quota. Either may clear when other work ends."""


class Refused(AwsError):
    """Any other definite rejection."""


class RegionDisabled(Refused):
    """The credentials are good, but the account has not enabled this opt-in region."""


class NoAnswer(AwsError):
    """No reply, or a fault inside AWS. A write that ends this way may have been applied."""


_CODES: dict[type[AwsError], tuple[str, ...]] = {
    BadCredentials: (
        "AuthFailure", "ExpiredToken", "ExpiredTokenException", "InvalidAccessKeyId", "InvalidClientTokenId",
        "InvalidSignatureException", "SignatureDoesNotMatch", "UnrecognizedClientException",
    ),
    Denied: ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation"),
    NotFound: ("ResourceNotFoundException", "NoSuchBucket", "NoSuchKey"),
    Throttled: (
        "RequestLimitExceeded", "SlowDown", "Throttling", "ThrottlingException", "TooManyRequestsException",
    ),
    Busy: ("ConflictException", "ServiceQuotaExceededException"),
    NoAnswer: ("InternalError", "InternalFailure", "InternalServerException", "RequestTimeout"),
}  # fmt: skip
_TYPES = {code: error_type for error_type, codes in _CODES.items() for code in codes}

_CREDENTIAL_FAULTS = (
    exceptions.ConfigParseError,
    exceptions.CredentialRetrievalError,
    exceptions.InvalidConfigError,
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
)


def type_of(code: str, status: int) -> type[AwsError]:
    # The HTTP status is used only for unknown codes, such as a proxy's 502, which has no AWS error code.
    return _TYPES.get(code) or (Refused if 400 <= status < 500 else NoAnswer)


@contextmanager
def translated() -> Iterator[None]:
    """Turn botocore's errors into AwsErrors."""
    try:
        yield
    except exceptions.ClientError as error:
        detail, metadata = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
        code, message = detail.get("Code") or "UnknownError", detail.get("Message", "")
        fields: list[dict[str, str]] = error.response.get("fieldList", [])  # type: ignore[assignment]
        message += "".join(f" [{field.get('name')}: {field.get('message')}]" for field in fields)
        error_type = type_of(code, metadata.get("HTTPStatusCode", 0))
        raise error_type(code, message, metadata.get("RequestId", "")) from error
    except exceptions.LoginInsufficientPermissions as error:
        raise BadCredentials("NoCredentials", str(error)) from error
    except exceptions.LoginError as error:
        message = f"Log in again with `aws login`, as the user that pcsdash runs as. {error}"
        raise BadCredentials("LoginExpired", message) from error
    except _CREDENTIAL_FAULTS as error:
        raise BadCredentials("NoCredentials", str(error)) from error
    except exceptions.ParamValidationError as error:
        raise Refused("InvalidRequest", str(error)) from error
    except exceptions.BotoCoreError as error:
        raise NoAnswer("Unreachable", str(error)) from error
