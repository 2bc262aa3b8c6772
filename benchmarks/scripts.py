"""What the benchmarks run inside the measured version of pcsdash. It uses only released names.

python - ACTION ARGUMENT... < scripts.py
"""

import json
import sys
import time
from typing import Any

import django


def set_up(*roles: str) -> dict[str, Any]:
    """Add the accounts, an admin, and a viewer of a quarter of them. Returns what signs them in."""
    from django.conf import settings
    from django.core.management import call_command
    from django.test import Client
    from django.utils import timezone

    from pcsdash.access.models import Account, Grant, Role, User
    from pcsdash.access.tokens import create_token
    from pcsdash.fleet.models import Location

    call_command("migrate", verbosity=0)
    regions = ("us-east-1", "eu-west-1")
    accounts = Account.objects.bulk_create(
        Account(role.split(":")[4], f"account-{n:03}", regions[0], role_arn=role, writable=True)
        for n, role in enumerate(roles)
    )
    Location.objects.bulk_create(
        Location(account=account, region=region, due_at=timezone.now())
        for account in accounts
        for region in regions
    )
    admin, viewer = User.objects.create_user("admin"), User.objects.create_user("viewer")
    Grant.objects.create(user=admin, role=Role.ADMIN)
    Grant.objects.bulk_create(Grant(user=viewer, role=Role.VIEWER, account=each) for each in accounts[::4])
    keys: dict[str, Any] = {"token": create_token(admin, actor="admin")}
    for user in (admin, viewer):
        (client := Client()).force_login(user)
        keys[user.username] = {name: client.cookies[name].value for name in [settings.SESSION_COOKIE_NAME]}
    return keys


def evaluate_findings() -> None:
    from pcsdash.fleet.findings.evaluation import evaluate_all

    evaluate_all()


def check_chain() -> dict[str, float]:
    """The CPU time of the worker's two checks of the log. The second finds 100 new events."""
    from pcsdash.audit.log import log
    from pcsdash.reports import tasks

    started = time.process_time()
    tasks.verify_log()
    whole = time.process_time() - started
    for _ in range(100):
        log("benchmark.logged", "An event")
    started = time.process_time()
    tasks.move_checkpoint()
    pace = getattr(tasks, "WHOLE_LOG_IN_FULL_SYNCS", 1)
    return {"whole": whole, "new": time.process_time() - started, "whole_per_day": 96 / pace}


if __name__ == "__main__":
    django.setup()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
