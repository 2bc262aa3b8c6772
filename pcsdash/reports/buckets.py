"""Folders in S3 for checkpoints and scheduled reports, reached with the default credentials."""

import os
import re
from dataclasses import dataclass
from typing import IO

from pcsdash.aws.calls import Place, call
from pcsdash.aws.credentials import Login
from pcsdash.aws.errors import NotFound, translated
from pcsdash.refusals import Invalid


@dataclass(frozen=True)
class BucketFolder:
    bucket: str
    prefix: str

    @classmethod
    def parse(cls, url: str) -> "BucketFolder":
        if not (match := re.fullmatch(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/(.*))?", url)):
            raise Invalid(f"“{url}” is not an S3 URL. Write it like s3://bucket/folder.")
        prefix = (match[2] or "").strip("/")
        return cls(match[1], prefix and f"{prefix}/")

    def url_of(self, name: str) -> str:
        return f"s3://{self.bucket}/{self.prefix}{name}"

    def put(self, name: str, body: bytes | IO[bytes], content_type: str) -> None:
        key = self.prefix + name
        call(_place(), "s3:PutObject", Bucket=self.bucket, Key=key, Body=body, ContentType=content_type)

    def get(self, name: str) -> bytes | None:
        try:
            reply = call(_place(), "s3:GetObject", Bucket=self.bucket, Key=self.prefix + name)
        except NotFound as error:
            if error.code == "NoSuchKey":
                return None
            raise
        with translated():
            return bytes(reply["Body"].read())


def _place() -> Place:
    # S3 redirects to a bucket's region, so this one only has to be in the right partition.
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return Place(Login(region), region)
