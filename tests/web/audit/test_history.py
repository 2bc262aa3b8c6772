import re
from datetime import UTC, datetime

import pytest

from pcsdash.audit.log import log
from pcsdash.fleet.models import Resource
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.fields import QUEUE_GROUPS
from tests.support.pages import words


@pytest.fixture
def history(sandbox, account, sync, viewer, client_for):
    """A cluster whose prolog was set on each of 1, 10 and 20 March."""
    arn = sandbox.add_cluster("genomics")
    for day in (1, 10, 20):
        sandbox.edit(arn, settings={"Prolog": f"/opt/day{day:02}.sh"})
        sync(full=True)
    resource = Resource.objects.get()
    for day, revision in zip((1, 10, 20), resource.revisions.order_by("at"), strict=True):
        revision.at = datetime(2025, 3, day, 12, tzinfo=UTC)
        revision.save()
    return lambda **moments: client_for(viewer).get(f"/resources/{resource.pk}/history/", moments).text


def test_a_resource_is_shown_as_it_was(history):
    assert "day01" in history(at="2025-03-10 11:59")
    assert "day10" in history(at="10 March 2025")
    assert "day20" in history()
    assert "Not known at that time" in history(at="February 2025")
    assert "could mean" in history(at="03/10/2025")


def test_two_moments_are_compared_from_the_earlier_to_the_later(history):
    text = history(at="2025-03-02", against="2025-03-25")
    assert "<del>/opt/day01.sh</del>" in text
    assert "<ins>/opt/day20.sh</ins>" in text
    assert "nothing to compare" in history(against="2024")


def test_the_timeline_shows_where_two_long_values_differ_and_a_queues_groups_by_name(
    sandbox, account, sync, viewer, client_for
):
    profile = f"arn:aws:iam::123456789012:instance-profile/{'long-path/' * 12}AWSPCS-"
    cluster = sandbox.add_cluster("genomics")
    group = sandbox.add_node_group(cluster, "big-memory")
    sync()
    edits = [
        Edit(("iamInstanceProfileArn",), f"{profile}old", f"{profile}new"),
        Edit(QUEUE_GROUPS, None, [{"computeNodeGroupId": group.rpartition("/")[2]}]),
    ]
    log("resource.changed", "Changed", about=Resource.objects.get(arn=cluster).subject, diff=edits)
    text = words(client_for(viewer).get("/events/"))
    assert re.search("AWSPCS-old → .*AWSPCS-new", text)
    assert "not set → big-memory" in text
