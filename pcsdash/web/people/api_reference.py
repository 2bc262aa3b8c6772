"""The REST reference: the API's OpenAPI schema, shown as a page."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, resolve
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from pcsdash.web.guard import UserRequest, signed_in

Json = dict[str, Any]

_ROOT = "/api/v1/"
_PAGE = "Listing_"  # how the schema's names for `api.listing.Listing[X]` start


@dataclass(frozen=True)
class Member:
    """A parameter, or a member of a JSON object."""

    name: str
    type: str
    description: str
    required: bool = False
    default: str = ""


@dataclass(frozen=True)
class Route:
    anchor: str
    method: str
    path: str
    role: str
    paragraphs: list[str]
    parameters: list[Member]
    body: list[Member]
    responses: dict[str, str]


class Reference:
    """The schema's routes by tag, and the objects that their responses link to."""

    def __init__(self, schema: Json) -> None:
        self._definitions: Json = schema["components"]["schemas"]
        self.objects: dict[str, list[Member]] = {}
        self.routes: dict[str, list[Route]] = {}
        for url, methods in schema["paths"].items():
            for method, operation in methods.items():
                route = self._route(method.upper(), url.removeprefix(_ROOT), operation)
                self.routes.setdefault(operation["tags"][0], []).append(route)
        self.objects = dict(sorted(self.objects.items()))

    def _route(self, method: str, url: str, operation: Json) -> Route:
        # A body that may be left out is a choice between its object and null.
        body = _json_of(operation.get("requestBody", {}))
        return Route(
            anchor=operation["operationId"],
            method=method,
            path=url,
            role=operation["x-role"],
            paragraphs=[_with_code(text) for text in operation.get("description", "").split("\n\n")],
            parameters=[
                self._member(each["name"], each["schema"] | each, each.get("required", False))
                for each in operation["parameters"]
            ],
            body=self._members(self._resolved(body.get("anyOf", [body])[0]), is_input=True),
            responses={
                status: self._type(schema) if (schema := _json_of(response)) else ""
                for status, response in operation["responses"].items()
            },
        )

    def _members(self, schema: Json, *, is_input: bool = False) -> list[Member]:
        required = schema.get("required", ()) if is_input else ()
        return [
            self._member(name, each, name in required) for name, each in schema.get("properties", {}).items()
        ]

    def _member(self, name: str, schema: Json, required: bool) -> Member:
        default = "" if schema.get("default") in (None, "", {}) else json.dumps(schema["default"])
        return Member(name, self._type(schema), _with_code(schema.get("description", "")), required, default)

    def _type(self, schema: Json) -> str:
        """A type in words. An object's name is a link, and the object is added to `objects`."""
        name, schema = schema.get("$ref", "").rpartition("/")[2], self._resolved(schema)
        if "enum" in schema:
            return format_html_join(", ", "<code>{}</code>", ([each] for each in schema["enum"]))
        if "anyOf" in schema:
            return format_html_join(" or ", "{}", ([self._type(each)] for each in schema["anyOf"]))
        if name.startswith(_PAGE):
            return format_html("page of {}", self._type(schema["properties"]["items"]["items"]))
        if name:
            if name not in self.objects:
                self.objects[name] = []  # so that an object that holds its own kind ends the descent
                self.objects[name] = self._members(schema)
            return format_html('<a href="#{0}">{0}</a>', name)
        if "items" in schema:
            return format_html("list of {}", self._type(schema["items"]))
        if isinstance(values := schema.get("additionalProperties"), dict):
            return format_html("map of {}", self._type(values))
        return str(schema.get("format") or schema.get("type", "any"))

    def _resolved(self, schema: Json) -> Json:
        found: Json = self._definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        return found


def _json_of(message: Json) -> Json:
    schema: Json = message.get("content", {}).get("application/json", {}).get("schema", {})
    return schema


def _with_code(text: str) -> SafeString:
    """Escape a description, and show what it has between backticks as code."""
    parts = enumerate(text.split("`"))
    return mark_safe("".join(format_html("<code>{}</code>" if n % 2 else "{}", part) for n, part in parts))


@cache
def _reference() -> Reference:
    """Pages do not import the API, so this asks for the schema by its URL, as a client would."""
    request = HttpRequest()
    request.method = "GET"
    return Reference(json.loads(resolve(f"{_ROOT}openapi.json").func(request).content))


@signed_in
def api_reference(request: UserRequest) -> HttpResponse:
    context = {"reference": _reference(), "root": request.build_absolute_uri(_ROOT)}
    return render(request, "people/api_reference.html", context)


urlpatterns = [path("api-reference/", api_reference, name="api-reference")]
