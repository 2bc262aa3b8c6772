"""Turning each kind of refusal into its HTTP status, with the reason under `detail`."""

from collections.abc import Callable

from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponseBase, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import AuthenticationError, HttpError, ValidationError

from pcsdash.access.callers import log_refusal
from pcsdash.refusals import Invalid, Refusal

View = Callable[[HttpRequest], HttpResponseBase]

REFUSALS = (
    Refusal,
    PermissionDenied,
    RequestDataTooBig,
    Http404,
    HttpError,
    AuthenticationError,
    ValidationError,
)


def refuse(request: HttpRequest, error: Exception) -> JsonResponse:
    status, detail = _explain(error)
    if status == 403:
        log_refusal(request, detail)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"detail": detail}, status=status, headers=headers)


@csrf_exempt
def no_such_route(request: HttpRequest, rest: str = "") -> JsonResponse:
    return refuse(request, Http404("No such route. /api/v1/openapi.json lists them."))


def explain_wrong_methods(get_response: View) -> View:
    """Middleware, since ninja refuses a wrong method in plain text, before any handler runs."""

    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if response.status_code != 405 or not request.path.startswith("/api/"):
            return response
        detail = f"This route takes {response['Allow']}, not {request.method}."
        return JsonResponse({"detail": detail}, status=405, headers={"Allow": response["Allow"]})

    return respond


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case AuthenticationError():
            return 401, "Send a valid token, as `Authorization: Bearer TOKEN`."
        case ValidationError():
            faults = (f"{_place(fault['loc'])}: {fault['msg']}." for fault in error.errors[:10])
            return 422, " ".join(faults)
        case HttpError() if error.__cause__:
            return error.status_code, f"Cannot read the request's body: {error.__cause__}."
        case HttpError():
            return error.status_code, str(error)
        case RequestDataTooBig():
            return 400, "The request's body is too large."
        case PermissionDenied():
            return 403, str(error) or "This is not allowed."
        case Http404():
            return 404, str(error) or "Not found."
    return 422 if isinstance(error, Invalid) else 409, str(error)


def _place(location: tuple[str | int, ...]) -> str:
    """The field's path, without the source and the handler's argument that ninja puts before it."""
    return ".".join(map(str, location[2:] if location[0] == "body" else location[1:])) or "body"
