"""Every view states who may use it, with `@needs(Role.X)`, `@signed_in` or `@public`.

These only decide who may call the view. It must still check what it reads or changes with `access.scope`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may_somewhere, require

View = TypeVar("View", bound=Callable[..., HttpResponseBase])

# The values of a view's `required_role`, besides the roles.
PUBLIC = "public"
SIGNED_IN = "signed in"


class UserRequest(HttpRequest):
    """A request that has passed `needs` or `signed_in`."""

    user: User
    htmx: HtmxDetails


def public(view: View) -> Callable[..., HttpResponseBase]:
    """Anyone may use the view."""

    @wraps(view)
    def unguarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        return view(request, *args, **kwargs)

    unguarded.__dict__.update(required_role=PUBLIC, required_everywhere=False)
    return unguarded


def signed_in(view: View) -> View:
    """Any signed-in user may use the view, even one with no role."""
    return _guarded(view, None, everywhere=False)


def needs(role: Role, *, everywhere: bool = False) -> Callable[[View], View]:
    """The user must have the role on at least one account or, with `everywhere`, on all."""
    return lambda view: _guarded(view, role, everywhere=everywhere)


def _guarded(view: View, role: Role | None, *, everywhere: bool) -> View:
    @wraps(view)
    def guarded(request: UserRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return _to_sign_in(request)
        if role and everywhere:
            require(request.user, role, [None])
        elif role and not may_somewhere(request.user, role):
            raise PermissionDenied(f"This needs the {role} role.")
        return view(request, *args, **kwargs)

    guarded.__dict__.update(required_role=role or SIGNED_IN, required_everywhere=everywhere)
    return cast(View, guarded)


def _to_sign_in(request: UserRequest) -> HttpResponseBase:
    if not request.htmx:
        return redirect_to_login(request.get_full_path())
    # htmx would follow a plain redirect, and swap the sign-in page into the fragment's place.
    return HttpResponseClientRedirect(redirect_to_login(request.htmx.current_url_abs_path or "/").url)
