"""The SQS queue to which EventBridge forwards PCS calls. It is read with the server's default credentials."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from pcsdash.aws.calls import Place, call
from pcsdash.aws.credentials import Login, Patience
from pcsdash.pcs.regions import is_region

LONG_POLL_SECONDS = 20  # SQS's limit, which is within the read timeout of Patience.BULK


@dataclass(frozen=True)
class Message:
    body: str
    receipt: str


def receive(url: str, wait_seconds: int = LONG_POLL_SECONDS, hide_seconds: int = 30) -> list[Message]:
    """Wait for messages. Any that is not deleted within `hide_seconds` comes again."""
    reply = call(
        _place(url),
        "sqs:ReceiveMessage",
        QueueUrl=url,
        MaxNumberOfMessages=10,
        WaitTimeSeconds=wait_seconds,
        VisibilityTimeout=hide_seconds,
    )
    return [Message(each.get("Body", ""), each["ReceiptHandle"]) for each in reply.get("Messages", ())]


def delete(url: str, message: Message) -> None:
    call(_place(url), "sqs:DeleteMessage", QueueUrl=url, ReceiptHandle=message.receipt)


def _place(url: str) -> Place:
    named = filter(is_region, (urlsplit(url).hostname or "").split("."))
    region = next(named, os.environ.get("AWS_DEFAULT_REGION") or "us-east-1")
    return Place(Login(region), region, Patience.BULK)
