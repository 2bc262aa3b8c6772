"""The path of every call: authentication, hooks and faults, validation, the handler, and the log."""

import logging
import random
import re
import threading
import time
import uuid

from pcsdash.sandbox import pcs
from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.faults import Fault, Hook, Rule
from pcsdash.sandbox.model import Json, model_of
from pcsdash.sandbox.server import HttpReply, HttpRequest
from pcsdash.sandbox.service import Request, Service
from pcsdash.sandbox.services import (
    cloudtrail,
    cloudwatch,
    ec2,
    iam,
    logs,
    organizations,
    s3,
    secretsmanager,
    service_quotas,
    slurmrest,
    sqs,
    ssm,
    sts,
)
from pcsdash.sandbox.world import World

logger = logging.getLogger(__name__)

SERVICES = {
    "pcs": pcs.SERVICE,
    "sts": sts.SERVICE,
    "ec2": ec2.SERVICE,
    "iam": iam.SERVICE,
    "cloudtrail": cloudtrail.SERVICE,
    "monitoring": cloudwatch.SERVICE,
    "logs": logs.SERVICE,
    "secretsmanager": secretsmanager.SERVICE,
    "s3": s3.SERVICE,
    "organizations": organizations.SERVICE,
    "sqs": sqs.SERVICE,
    "ssm": ssm.SERVICE,
    "servicequotas": service_quotas.SERVICE,
}
"""Keyed by the service name in a signature's credential scope."""
OPERATIONS = frozenset(slurmrest.OPERATIONS.values()).union(*(each.operations for each in SERVICES.values()))

_LOST = (Fault.HANG, Fault.DROPPED_REQUEST)
_SCOPE = re.compile(r"Credential=([^/]*)/\d+/([^/]*)/([^/]+)/")


class Gateway:
    def __init__(self, port: int) -> None:
        self.lock = threading.RLock()
        self.world = World(port, sessions={})
        self.calls: list[Call] = []
        self.faults: list[Rule[Fault | AwsError]] = []
        self.before: list[Rule[Hook]] = []
        self.after: list[Rule[Hook]] = []
        self._dice = random.Random(0)
        self._released = threading.Event()

    def release_hung_calls(self) -> None:
        released, self._released = self._released, threading.Event()
        released.set()

    def clear_faults(self) -> None:
        with self.lock:
            for rules in (self.faults, self.before, self.after, self.world.failures):
                rules.clear()
            self._dice.seed(0)
            self.release_hung_calls()

    def __call__(self, http: HttpRequest) -> HttpReply | None:
        request_id = str(uuid.uuid4())
        if slurmrest.serves(http):
            return self._serve_slurm(http, request_id)
        scope = _SCOPE.search(http.headers.get("authorization", ""))
        if scope is None:
            error = AwsError("MissingAuthenticationTokenException", "Missing Authentication Token", 403)
            return pcs.SERVICE.protocol.error(error, request_id)
        key, region, name = scope.groups()
        if name not in SERVICES:
            error = AwsError("UnknownOperationException", f"The sandbox has no service named {name}.")
            return pcs.SERVICE.protocol.error(error, request_id)
        service = SERVICES[name]
        try:
            return self._serve(service, self._admit(service, http, key, region, request_id))
        except AwsError as error:
            return service.protocol.error(error, request_id)
        except Exception as bug:
            logger.exception("The sandbox failed on a call to %s", name)
            failure = AwsError(service.codes.internal, f"The sandbox failed: {bug!r}", 500)
            return service.protocol.error(failure, request_id)

    def _admit(self, service: Service, http: HttpRequest, key: str, region: str, request_id: str) -> Request:
        try:
            operation, params = service.protocol.parse(model_of(service.name), http)
        except ValueError as error:
            message = f"The request cannot be parsed: {error}"
            raise AwsError(service.codes.invalid, message, reason="cannotParse") from None
        if operation not in service.operations:
            message = f"The sandbox has no operation {service.name}:{operation}."
            raise AwsError(service.codes.unknown_operation, message)
        with self.lock:
            world = self.world
            account, caller, session_name = sts.authenticate(world, key, region, service.codes)
            organizations.check_region(world, world.region(account, region), service, caller, operation)
            call = Call(
                service.name, operation, params, account, region, request_id, time.time(), caller, key
            )
            call.session_name, call.user_agent = session_name, http.headers.get("user-agent", "")
            request = Request(world, world.region(account, region), call, params, self.faults)
            if service is pcs.SERVICE:
                call.arn = pcs.addressed_arn(request)
            self._log(call)
        return request

    def _log(self, call: Call) -> None:
        self.calls.append(call)
        limit = self.world.behaviour.call_log_limit
        if limit is not None and len(self.calls) > 2 * limit:
            del self.calls[: len(self.calls) - limit]

    def _delay(self, call: Call) -> Fault | AwsError | None:
        """Apply latency, `before` hooks and hangs. Returns the fault injected into this call, if any."""
        behaviour = self.world.behaviour
        if behaviour.latency:
            time.sleep(behaviour.latency)
        self._run_hooks(self.before, call)
        with self.lock:
            released = self._released
            fault = next((rule.effect for rule in self.faults if rule.strikes(call, self._dice)), None)
            call.fault = fault.code if isinstance(fault, AwsError) else fault
        if fault is Fault.HANG:
            released.wait(behaviour.hang_seconds)
        return fault

    def _serve(self, service: Service, request: Request) -> HttpReply | None:
        call = request.call
        fault = self._delay(call)
        if fault in _LOST:
            return None
        result, message = None, ""
        try:
            if fault and fault is not Fault.DROPPED_REPLY:
                raise _error_for(fault, service, call)
            result = self._handle(service, request)
            reply = service.protocol.reply(model_of(service.name), call.operation, result, call.request_id)
        except AwsError as error:
            call.error, message = error.code, error.message
            reply = service.protocol.error(error, call.request_id)
        if service is pcs.SERVICE:
            with self.lock:
                cloudtrail.record(request.world, request.region, call, result, message)
        self._run_hooks(self.after, call)
        return None if fault is Fault.DROPPED_REPLY else reply

    def _serve_slurm(self, http: HttpRequest, request_id: str) -> HttpReply | None:
        with self.lock:
            world = self.world
            world.advance()
            route, cluster = slurmrest.route(world, http), slurmrest.authenticate(world, http)
            if route is None:
                return HttpReply(404, b"Unable find requested URL.", {"Content-Type": "text/plain"})
            if cluster is None:
                return slurmrest.refusal(401, 1007, "Protocol authentication error")
            region, operation = cluster.region, slurmrest.OPERATIONS[route]
            call = Call(
                "slurm", operation, {}, region.account, region.name, request_id, time.time(), caller=""
            )
            call.arn = cluster.arn
            self._log(call)
        fault = self._delay(call)
        if fault in (*_LOST, Fault.DROPPED_REPLY):
            return None
        if fault is Fault.DENIED:
            return slurmrest.refusal(401, 1007, "Protocol authentication error")
        if fault:
            return slurmrest.refusal(500, -1, "Unspecified error")
        with self.lock:
            reply = slurmrest.answer(world, cluster, route, http.path)
            call.applied = True
        self._run_hooks(self.after, call)
        return reply

    def _handle(self, service: Service, request: Request) -> Json:
        call, model = request.call, model_of(service.name)
        shape = model.shape_of(call.operation, "input")
        if shape and (violations := list(model.violations(shape, call.params, strict=True))):
            raise _validation_error(service, violations)
        if service is sqs.SERVICE:
            sqs.long_poll(request)
        with self.lock:
            request.world.advance()
            result = service.operations[call.operation](request)
            call.applied = not call.replayed
        shape = model.shape_of(call.operation, "output")
        checked = shape and request.world.behaviour.check_replies
        if shape and checked and (violations := list(model.violations(shape, result, strict=False))):
            raise AwsError(service.codes.internal, f"The sandbox's reply breaks the model: {violations}", 500)
        return result

    def _run_hooks(self, rules: list[Rule[Hook]], call: Call) -> None:
        if not rules:
            return
        with self.lock:
            hooks = [rule.effect for rule in rules if rule.strikes(call, self._dice)]
        # Outside the lock, so that a hook can wait for other calls or make its own.
        for hook in hooks:
            hook(call)


def _error_for(fault: Fault | AwsError, service: Service, call: Call) -> AwsError:
    codes = service.codes
    if isinstance(fault, AwsError):
        return AwsError(fault.code, fault.message, fault.status, **fault.members)
    if fault is Fault.THROTTLING:
        return AwsError(codes.throttled, "Rate exceeded", codes.throttled_status)
    if fault is Fault.SERVER_ERROR:
        return AwsError(codes.internal, "The request can't be processed right now. Try again later.", 500)
    action = f"{service.name}:{call.operation}"
    message = (
        f"User: {call.caller} is not authorized to perform: {action} on resource: {call.arn or '*'} "
        f"because no identity-based policy allows the {action} action"
    )
    return AwsError(codes.denied, message, codes.denied_status)


def _validation_error(service: Service, violations: list[tuple[str, str]]) -> AwsError:
    count = f"{len(violations)} validation error{'s' if len(violations) > 1 else ''} detected"
    details = "; ".join(
        f"Value at '{path}' failed to satisfy constraint: {rule}" for path, rule in violations
    )
    fields = [{"name": path, "message": rule} for path, rule in violations]
    message = f"{count}: {details}"
    return AwsError(service.codes.invalid, message, reason="fieldValidationFailed", fieldList=fields)
