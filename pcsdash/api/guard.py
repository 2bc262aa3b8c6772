"""Authenticating the caller, and checking their role."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from ninja.operation import Operation
from ninja.security import HttpBearer
from ninja.utils import contribute_operation_callback

from pcsdash.access.models import Role, Token, User
from pcsdash.access.scope import may_somewhere
from pcsdash.access.tokens import find_token
from pcsdash.audit.log import log

Handler = TypeVar("Handler", bound=Callable[..., Any])


class ApiRequest(HttpRequest):
    user: User
    auth: Token


class TokenAuth(HttpBearer):
    """Accepts only tokens. A browser's session is ignored, so CSRF is not possible."""

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        found = find_token(token)
        if found:
            request.user = found.user
            if request.method not in ("GET", "HEAD"):
                summary = f"Used {found} for {request.method} {request.path[:200]}"
                log("token.used", summary, actor=found.user.username, token=found.pk)
        return found


def needs(role: Role) -> Callable[[Handler], Handler]:
    """State the role that a route needs on at least one account. The schema shows it as `x-role`."""

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def guarded(request: ApiRequest, *args: Any, **kwargs: Any) -> Any:
            if not may_somewhere(request.user, role):
                raise PermissionDenied(f"This needs the {role} role.")
            return handler(request, *args, **kwargs)

        def publish_role(operation: Operation) -> None:
            operation.openapi_extra = {**(operation.openapi_extra or {}), "x-role": role.value}

        contribute_operation_callback(guarded, publish_role)
        guarded.required_role = role  # type: ignore[attr-defined]
        return cast(Handler, guarded)

    return decorate
