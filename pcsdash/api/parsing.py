"""Reading a request strictly: a JSON body within limits, and only the query parameters of its route."""

import json
import re
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.parser import Parser

from pcsdash.refusals import Invalid
from pcsdash.text import is_storable

Handler = Callable[..., Any]

MAX_DEPTH = 20
MAX_DIGITS = 18


class BadBody(ValueError):
    pass


class BoundedParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        try:
            body = json.loads(
                request.body, parse_int=_integer, parse_constant=_constant, object_pairs_hook=_object
            )
        except RequestDataTooBig:
            raise BadBody(f"it is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes") from None
        except RecursionError:
            raise BadBody(f"it is nested more than {MAX_DEPTH} deep") from None
        _check(body, MAX_DEPTH)
        return body


def _integer(digits: str) -> int:
    if len(digits) > MAX_DIGITS:
        raise BadBody(f"a number has more than {MAX_DIGITS} digits")
    return int(digits)


def _constant(name: str) -> None:
    raise BadBody(f"{name} is not JSON")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key. Only its last value would count, so part of a patch would be silently lost."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise BadBody(f"the key {key[:100]!r} is repeated")
        members[key] = value
    return members


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str) and not is_storable(value):
        raise BadBody(f"the text {value[:100]!r} holds a NUL or a broken character")
    if isinstance(value, dict | list):
        if depth == 0:
            raise BadBody(f"it is nested more than {MAX_DEPTH} deep")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth - 1)


def refuse_unknown_parameters(api: NinjaAPI) -> None:
    """Refuse any query parameter that the OpenAPI schema does not list for the route.

    If it were ignored, a misspelt filter would select the whole fleet, and `?dry_run=1` would write.
    """
    paths = cache(lambda: api.get_openapi_schema()["paths"])

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if request.GET and request.resolver_match and request.method:
                path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", request.resolver_match.route)
                _check_query(request, paths()[path][request.method.lower()])
            return handler(request, *args, **kwargs)

        return checked

    api.add_decorator(decorate)


def _check_query(request: HttpRequest, operation: dict[str, Any]) -> None:
    known = sorted({each["name"] for each in operation["parameters"] if each["in"] == "query"})
    for name in request.GET:
        if name not in known:
            raise Invalid(f"There is no query parameter {name[:100]!r}. Here: {', '.join(known) or 'none'}.")
