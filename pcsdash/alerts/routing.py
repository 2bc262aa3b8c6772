"""Which alerts a destination gets: by account, by a cluster's tag, and by severity."""

from collections import defaultdict
from collections.abc import Sequence

from pcsdash.access.models import Account, Role, User
from pcsdash.access.scope import require
from pcsdash.alerts.models import Destination, Severity
from pcsdash.audit.log import log, transaction
from pcsdash.audit.models import Event
from pcsdash.changes.models import Step
from pcsdash.fleet.conditions import has_tag
from pcsdash.fleet.models import Resource
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid, checked_text


def set_route(
    user: User, destination: Destination, accounts: Sequence[str], cluster_tag: str, severity: Severity
) -> None:
    """`accounts` are names or IDs. With none, the destination hears of all accounts."""
    require(user, Role.ADMIN, [None])
    ids = {word: pk for pk, name in Account.objects.values_list("pk", "name") for word in (name, pk)}
    # A removed account may stay in a route, since taking out the last one would widen it to all.
    ids |= {pk: pk for pk in destination.accounts}
    if unknown := [word for word in accounts if word not in ids]:
        raise Invalid(f"There is no account {unknown[0]!r}.")
    route = {
        "accounts": sorted({ids[word] for word in accounts}),
        "cluster_tag": checked_text("The tag", cluster_tag, 385),
        "severity": severity.value,
    }
    before = {name: getattr(destination, name) for name in route}
    with transaction():
        Destination.objects.filter(pk=destination.pk).update(**route)
        log(
            "alert.routed",
            f"Changed which alerts go to {destination}",
            actor=user.username,
            before=before,
            after=route,
        )
    destination.refresh_from_db()


def routed_to(destination: Destination, events: Sequence[Event]) -> list[Event]:
    """The events that concern its accounts and clusters. Tests and pcsdash's own problems concern all."""
    if not events or not (destination.accounts or destination.cluster_tag):
        return list(events)
    # A cluster that is gone keeps its tags, so its deletion goes where its other alerts went.
    clusters = Resource.objects.filter(has_tag(destination.cluster_tag), kind=Kind.CLUSTER)
    tagged = list(clusters.values_list("arn", "account_id", "region")) if destination.cluster_tag else []
    wanted = {*(arn for arn, _, _ in tagged), *((account, region) for _, account, region in tagged)}
    targets = defaultdict(list)
    steps = Step.objects.filter(change__in={event.change_id for event in events})
    for change, *place in steps.values_list("change", "account_id", "region", "cluster_arn").distinct():
        targets[change].append(place)

    def passes(account: str, region: str, cluster_arn: str) -> bool:
        if account and destination.accounts and account not in destination.accounts:
            return False
        # A region that cannot be read concerns every cluster in it.
        return not (account and destination.cluster_tag) or (cluster_arn or (account, region)) in wanted

    def places(event: Event) -> list[list[str]]:
        return targets.get(event.change_id or 0) or [[event.account_id, event.region, event.cluster_arn]]

    return [event for event in events if any(passes(*place) for place in places(event))]
