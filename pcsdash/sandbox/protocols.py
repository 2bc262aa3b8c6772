"""Parsing and writing AWS's wire protocols, driven by botocore's service models."""

import base64
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Protocol
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json, Model
from pcsdash.sandbox.server import HttpReply, HttpRequest


class WireProtocol(Protocol):
    def parse(self, model: Model, request: HttpRequest) -> tuple[str, Json]:
        """The operation's name and its parameters. Raises ValueError if they cannot be read."""

    def reply(self, model: Model, operation: str, result: Json, request_id: str) -> HttpReply: ...

    def error(self, error: AwsError, request_id: str) -> HttpReply: ...


class JsonProtocol:
    _encoder = json.JSONEncoder(default=datetime.timestamp, separators=(",", ":"))

    def __init__(self, version: str) -> None:
        self._content_type = f"application/x-amz-json-{version}"

    def parse(self, model: Model, request: HttpRequest) -> tuple[str, Json]:
        params = json.loads(request.body or b"{}")
        if not isinstance(params, dict):
            raise ValueError("the body is not a JSON object")
        return request.headers.get("x-amz-target", "").rpartition(".")[2], params

    def reply(self, model: Model, operation: str, result: Json, request_id: str) -> HttpReply:
        return self._reply(200, result, request_id)

    def error(self, error: AwsError, request_id: str) -> HttpReply:
        body = {"__type": error.code, "message": error.message, **error.members}
        return self._reply(error.status, body, request_id)

    def _reply(self, status: int, body: Json, request_id: str) -> HttpReply:
        headers = {"Content-Type": self._content_type, "x-amzn-RequestId": request_id}
        return HttpReply(status, self._encoder.encode(body).encode(), headers)


class QueryProtocol:
    """Form-encoded requests and XML replies, as STS and IAM speak."""

    def parse(self, model: Model, request: HttpRequest) -> tuple[str, Json]:
        tree: Json = {}
        for dotted, value in parse_qsl(request.body.decode(), keep_blank_values=True):
            *parents, leaf = dotted.split(".")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
                if not isinstance(node, dict):
                    raise ValueError(f"{parent} is given as both a value and a structure")
            node[leaf] = value
        operation = str(tree.get("Action", ""))
        shape = model.shape_of(operation, "input") if operation in model.operations else None
        return operation, self._read(model, shape, tree) if shape else {}

    def _read(self, model: Model, name: str, node: Any) -> Any:
        shape = model.shapes[name]
        if shape["type"] not in ("structure", "list"):
            return scalar_from_text(shape["type"], str(node))
        if not isinstance(node := node or {}, dict):
            raise ValueError(f"{name} is not a {shape['type']}")
        if shape["type"] == "list":
            items = node.get("member", node)
            return [self._read(model, shape["member"]["shape"], items[key]) for key in sorted(items, key=int)]
        return {
            key: self._read(model, member["shape"], node[wire_name])
            for key, member in shape["members"].items()
            if (wire_name := self._wire_name(key, member)) in node
        }

    def _wire_name(self, key: str, member: Json) -> str:
        return str(member.get("locationName", key))

    def reply(self, model: Model, operation: str, result: Json, request_id: str) -> HttpReply:
        body = element(f"{operation}Result", xml_of(model, model.shape_of(operation, "output"), result))
        body += element("ResponseMetadata", element("RequestId", request_id))
        return xml_reply(200, element(f"{operation}Response", body), request_id)

    def error(self, error: AwsError, request_id: str) -> HttpReply:
        body = element("Error", error_xml(error)) + element("RequestId", request_id)
        return xml_reply(error.status, element("ErrorResponse", body), request_id)


class Ec2Protocol(QueryProtocol):
    """EC2's dialect: other names for members, and other envelopes."""

    def _wire_name(self, key: str, member: Json) -> str:
        name: str = member.get("queryName") or member.get("locationName", key)
        return name[0].upper() + name[1:]

    def reply(self, model: Model, operation: str, result: Json, request_id: str) -> HttpReply:
        body = element("requestId", request_id) + xml_of(model, model.shape_of(operation, "output"), result)
        return xml_reply(200, element(f"{operation}Response", body), request_id)

    def error(self, error: AwsError, request_id: str) -> HttpReply:
        body = element("Errors", element("Error", error_xml(error))) + element("RequestID", request_id)
        return xml_reply(error.status, element("Response", body), request_id)


def scalar_from_text(kind: str, text: str) -> Any:
    if kind in ("integer", "long"):
        return int(text)
    return text == "true" if kind == "boolean" else text


def element(tag: str, content: str) -> str:
    return f"<{tag}>{content}</{tag}>"


def error_xml(error: AwsError) -> str:
    return element("Code", escape(error.code)) + element("Message", escape(error.message))


def xml_reply(status: int, body: str, request_id: str) -> HttpReply:
    return HttpReply(status, body.encode(), {"Content-Type": "text/xml", "x-amzn-RequestId": request_id})


def xml_of(model: Model, name: str | None, value: Any) -> str:
    """What goes inside the element that holds `value`."""
    if name is None:
        return ""
    shape = model.shapes[name]
    match shape["type"]:
        case "structure":
            return "".join(_member_elements(model, shape, value))
        case "list":
            tag = shape["member"].get("locationName", "member")
            return "".join(element(tag, xml_of(model, shape["member"]["shape"], item)) for item in value)
        case "timestamp":
            return str(value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"))
        case "boolean":
            return "true" if value else "false"
        case "blob":
            return base64.b64encode(value).decode()
        case _:
            return escape(str(value))


def _member_elements(model: Model, shape: Json, value: Json) -> Iterator[str]:
    for key, item in value.items():
        member = shape["members"][key]
        target = model.shapes[member["shape"]]
        tag = member.get("locationName", key)
        if target.get("flattened") or member.get("flattened"):
            yield from (element(tag, xml_of(model, target["member"]["shape"], each)) for each in item)
        elif "location" not in member:
            yield element(tag, xml_of(model, member["shape"], item))
