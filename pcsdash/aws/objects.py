"""Reading an object from S3."""

from contextlib import closing
from typing import NamedTuple

from pcsdash.aws.calls import Place, call
from pcsdash.aws.errors import AwsError, translated


class StoredObject(NamedTuple):
    location: str  # s3://bucket/key
    version: str = ""


def read_object(place: Place, stored: StoredObject, most_bytes: int) -> bytes:
    """The start of the object, however large it is."""
    bucket, _, key = stored.location.removeprefix("s3://").partition("/")
    version = {"VersionId": stored.version} if stored.version else {}
    reply = call(place, "s3:GetObject", Bucket=bucket, Key=key, **version)
    content = b""
    with translated(), closing(reply["Body"]) as body:
        while len(content) < most_bytes and (piece := body.read(most_bytes - len(content))):
            content += piece
    return content


def is_missing(error: AwsError) -> bool:
    return error.code in ("NoSuchBucket", "NoSuchKey", "NoSuchVersion")
