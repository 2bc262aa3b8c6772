import csv
import io

from pcsdash.access.models import Role
from pcsdash.audit.models import Event
from pcsdash.filters.library import create_script, save_version
from pcsdash.filters.starters import SKELETON


def export(client, path, **query):
    assert "format=csv" in client.get(path).text
    content = client.get(path, {"format": "csv", **query}).getvalue()
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert Event.objects.filter(action="export.made").latest("id").detail["rows"] == len(rows)
    return rows


def exports():
    events = Event.objects.filter(action="export.made").order_by("id")
    return [(event.actor, event.summary, event.detail["filters"]) for event in events]


def test_accounts_export_within_the_scope(account, sandbox, sync, viewer, outsider, client_for):
    sandbox.add_cluster("genomics")
    sync()
    rows = export(client_for(viewer), "/aws-accounts/")
    assert [(row["Account"], row["Region"], row["State"], row["Clusters"]) for row in rows] == [
        ("engineering", "us-east-1", "Up to date", "0"),
        ("research", "us-east-1", "Up to date", "1"),
    ]
    assert [row["Account"] for row in export(client_for(outsider), "/aws-accounts/")] == ["engineering"]
    assert exports() == [
        (user.username, "Exported the account list as CSV", {}) for user in (viewer, outsider)
    ]


def test_a_region_that_cannot_be_read_is_not_exported_as_empty(account, sandbox, sync, viewer, client_for):
    sandbox.inject("denied", "ListClusters")
    sync()
    [row] = export(client_for(viewer), "/aws-accounts/")
    assert (row["State"], row["Clusters"], row["Synced"]) == ("Access denied", "", "")
    assert "AccessDenied" in row["Problem"]


def test_people_export_with_only_the_roles_that_the_admin_sees(account, outsider, make_user, client_for):
    outsider.grants.create(role=Role.VIEWER, account=account)
    make_user("stranger", Role.VIEWER)
    client = client_for(make_user("local", Role.ADMIN, account))
    assert {row["Name"]: row["Roles"] for row in export(client, "/users/")} == {
        "local": "admin on research",
        outsider.username: "viewer on research",
    }
    assert [row["Name"] for row in export(client, "/users/", q="loc")] == ["local"]
    assert exports()[-1] == ("local", "Exported the list of people as CSV", {"q": "loc"})
    assert client_for(outsider).get("/users/?format=csv").status_code == 403


def test_cli_filters_export_their_latest_versions_and_text_stays_text(operator, viewer, client_for):
    first = create_script(operator, "policy", SKELETON.encode(), description="=1+1").version
    latest = save_version(operator, first.script, f"{SKELETON}-- more\n".encode()).version
    [row] = export(client_for(viewer), "/filters/")
    assert (row["Name"], row["Description"], row["Version"], row["Cases"]) == ("policy", "'=1+1", "2", "0")
    assert row["SHA-256"] == latest.checksum
    assert exports() == [(viewer.username, "Exported the CLI filter list as CSV", {})]
