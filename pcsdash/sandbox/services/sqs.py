"""One SQS queue, to which every account's PCS writes are forwarded as EventBridge would."""

import hashlib
import time

from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.protocols import JsonProtocol
from pcsdash.sandbox.service import Codes, Request, Service
from pcsdash.sandbox.world import EventQueue


def _queue(request: Request) -> EventQueue:
    queue = request.world.event_queue
    if queue is None or queue.url != request.params["QueueUrl"]:
        raise AwsError("QueueDoesNotExist", "The specified queue does not exist.")
    return queue


def long_poll(request: Request) -> None:
    """Wait for a message. The gateway calls this outside its lock."""
    queue = request.world.event_queue
    if queue and request.call.operation == "ReceiveMessage":
        queue.arrival.clear()
        if not queue.visible():
            queue.arrival.wait(request.params.get("WaitTimeSeconds", 0))


def send_message(request: Request) -> Json:
    body, identifier = request.params["MessageBody"], request.world.uuid()
    _queue(request).add(identifier, body)
    return {"MessageId": identifier, "MD5OfMessageBody": hashlib.md5(body.encode()).hexdigest()}


def receive_message(request: Request) -> Json:
    queue, params = _queue(request), request.params
    taken = queue.visible()[: params.get("MaxNumberOfMessages", 1)]
    queue.hidden_until |= dict.fromkeys(taken, time.monotonic() + params.get("VisibilityTimeout", 30))
    return {"Messages": [{"MessageId": it, "ReceiptHandle": it, "Body": queue.bodies[it]} for it in taken]}


def delete_message(request: Request) -> Json:
    queue, receipt = _queue(request), request.params["ReceiptHandle"]
    queue.bodies.pop(receipt, None)
    queue.hidden_until.pop(receipt, None)
    return {}


SERVICE = Service(
    "sqs",
    JsonProtocol("1.0"),
    Codes(),
    {"SendMessage": send_message, "ReceiveMessage": receive_message, "DeleteMessage": delete_message},
)
