"""The generated policies against the calls in the source. `calls.call` refuses any other at run time."""

import ast
import re

import botocore.session

from pcsdash.aws import permissions
from pcsdash.aws.calls import SDK_NAMES
from pcsdash.pcs.kinds import Kind, Operation
from tests.support.programs import ROOT

SOURCES = [path for path in (ROOT / "pcsdash").rglob("*.py") if "sandbox" not in path.parts]
NEEDS = (permissions.READ, permissions.WRITE, *permissions.OPTIONAL)
# The actions that are put together at run time, with every value that each can take.
BUILT = {
    "f'pcs:List{kind.noun}s'": {f"pcs:List{kind.noun}s" for kind in Kind},
    "f'pcs:Get{address.kind.noun}'": {f"pcs:Get{kind.noun}" for kind in Kind},
    "f'pcs:{request.operation}'": {f"pcs:{operation.on(kind)}" for operation in Operation for kind in Kind}
    | {
        f"pcs:{name}"
        for name in re.findall(r'"(\w+agResource)"', (ROOT / "pcsdash/pcs/requests.py").read_text())
    },
}
# What AWS checks on the caller of a PCS write, in statements with a resource or a condition of their own.
CHECKED_BY_PCS = {
    *(f"secretsmanager:{name}" for name in ("CreateSecret", "RotateSecret", "TagResource")),
    *("iam:PassRole", "iam:CreateServiceLinkedRole"),
}


def called():
    actions = set()
    for path in SOURCES:
        if path.name == "calls.py" or "aws.calls" not in (text := path.read_text()):
            continue
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Call) and ast.unparse(node.func).removeprefix("calls.") in (
                "call",
                "pages",
            ):
                action = node.args[1]
                actions |= {action.value} if isinstance(action, ast.Constant) else BUILT[ast.unparse(action)]
    return actions


def granted(*policies):
    return {action for policy in policies for each in policy["Statement"] for action in each["Action"]}


def test_the_policies_grant_every_call_and_nothing_else():
    everything = granted(permissions.read_policy(), permissions.write_policy(), permissions.optional_policy())
    implied = {action for need in NEEDS for action in need.implied} | CHECKED_BY_PCS
    assert called() == permissions.CALLABLE
    assert everything | set(permissions.EVENT_QUEUE.actions) == called() | implied


def test_every_call_is_an_operation_of_its_service():
    session = botocore.session.get_session()
    services = {action.partition(":")[0] for action in permissions.CALLABLE}
    known = {
        f"{name}:{each}"
        for name in services
        for each in session.get_service_model(SDK_NAMES.get(name, name)).operation_names
    }
    assert known >= permissions.CALLABLE


def test_only_the_write_policy_and_the_bucket_statement_can_change_anything():
    actions = granted(permissions.read_policy(), permissions.optional_policy())
    assert {
        each for each in actions if not re.search(":(List|Get|Filter|Describe|Lookup|Simulate)", each)
    } == {"s3:PutObject"}


def test_no_client_is_made_past_that_check():
    makers = {path.name for path in SOURCES if re.search(r"\.client\(|^import boto3", path.read_text(), re.M)}
    assert makers == {"calls.py", "credentials.py"}
