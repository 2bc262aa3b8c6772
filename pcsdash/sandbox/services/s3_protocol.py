"""S3's REST protocol, in which members travel in the path, the query, headers and the body."""

from datetime import datetime
from email.utils import format_datetime
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json, Model
from pcsdash.sandbox.protocols import element, error_xml, scalar_from_text, xml_of
from pcsdash.sandbox.server import HttpReply, HttpRequest

_ROUTES = {
    ("PUT", "bucket", ""): "CreateBucket",
    ("PUT", "bucket", "versioning"): "PutBucketVersioning",
    ("GET", "bucket", "list-type"): "ListObjectsV2",
    ("PUT", "object", ""): "PutObject",
    ("GET", "object", ""): "GetObject",
    ("HEAD", "object", ""): "HeadObject",
}
_PLAIN_PARAMETERS = {
    "continuation-token",
    "delimiter",
    "encoding-type",
    "fetch-owner",
    "max-keys",
    "prefix",
    "start-after",
    "versionId",
    "x-id",
}


class S3Protocol:
    def parse(self, model: Model, request: HttpRequest) -> tuple[str, Json]:
        bucket, _, key = unquote(request.path).removeprefix("/").partition("/")
        query = dict(parse_qsl(request.query, keep_blank_values=True))
        # Any other parameter names a subresource, such as ?tagging, which must not be treated as the object.
        route = (request.method, "object" if key else "bucket", ",".join(query.keys() - _PLAIN_PARAMETERS))
        if route not in _ROUTES or "x-amz-copy-source" in request.headers:
            return " ".join(route), {}
        shape = model.shapes[str(model.shape_of(_ROUTES[route], "input"))]
        places = {"uri": {"Bucket": bucket, "Key": key}, "querystring": query}
        params: Json = {}
        for name, member in shape["members"].items():
            kind, place = model.shapes[member["shape"]]["type"], member.get("location")
            label = member.get("locationName", name)
            if name == shape.get("payload"):
                params[name] = request.body if kind == "blob" else _flat_xml(request.body)
            elif place == "headers":
                found = {h.removeprefix(label): v for h, v in request.headers.items() if h.startswith(label)}
                params[name] = found
            elif kind not in ("timestamp", "list"):
                text = (
                    request.headers.get(label.lower())
                    if place == "header"
                    else places.get(place, {}).get(label)
                )
                if text is not None:
                    params[name] = scalar_from_text(kind, text)
        return _ROUTES[route], params

    def reply(self, model: Model, operation: str, result: Json, request_id: str) -> HttpReply:
        name = model.shape_of(operation, "output")
        members = model.shapes[name]["members"] if name else {}
        headers = {"x-amz-request-id": request_id}
        for key in result.keys() & members.keys():
            value, place, label = result[key], members[key].get("location"), members[key].get("locationName")
            if place == "header":
                headers[label] = format_datetime(value, usegmt=True) if isinstance(value, datetime) else value
            elif place == "headers":
                headers |= {label + suffix: text for suffix, text in value.items()}
        if "Body" in result:
            return HttpReply(200, result["Body"], headers)
        content = xml_of(model, name, result)
        return HttpReply(200, element(f"{operation}Result", content).encode() if content else b"", headers)

    def error(self, error: AwsError, request_id: str) -> HttpReply:
        headers = {"x-amz-request-id": request_id, "Content-Type": "application/xml"}
        return HttpReply(error.status, element("Error", error_xml(error)).encode(), headers)


def _flat_xml(body: bytes) -> Json:
    try:
        children = ElementTree.fromstring(body or b"<empty/>")
    except ElementTree.ParseError as error:
        raise ValueError(error) from None
    return {child.tag.rpartition("}")[2]: child.text for child in children}
