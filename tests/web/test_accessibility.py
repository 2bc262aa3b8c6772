"""Every kind of page, on the demo's fleet: axe-core in both themes, and nothing wider than a phone."""

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from pcsdash.access.models import User
from pcsdash.access.tokens import create_token
from pcsdash.alerts import destinations
from pcsdash.audit.models import Event
from pcsdash.changes import actions, planning
from pcsdash.changes.models import Baseline, Change
from pcsdash.cli.demo_contents import cause_mishaps, furnish
from pcsdash.fleet.models import Problem, Resource
from pcsdash.live import panels, surveys
from pcsdash.live.models import Checklist, Survey
from pcsdash.reports import building, schedules
from pcsdash.reports.models import Cadence, Format
from pcsdash.sandbox.demo import populate
from pcsdash.web.resources.views import TABS
from tests.support.changes import settings_patch

DESKTOP, PHONE = {"width": 1360, "height": 800}, {"width": 390, "height": 800}
# The rules whose verdict can move with the theme or the width. The others run once.
BY_LOOK = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]

# Shows a page in the same document, since a navigation would compile axe and Tabler anew.
# The page's scripts do not run, so nothing polls or moves while axe looks.
OPEN = """async (address) => {
    const reply = await fetch(address);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const link of page.querySelectorAll("link[rel=stylesheet]")) {
        if (document.querySelector(`link[href="${link.getAttribute("href")}"]`)) continue;
        await new Promise((onload) => document.head.append(Object.assign(link, { onload })));
    }
    for (const folded of page.querySelectorAll("details:not(.menu)")) folded.open = true;
    [document.title, document.body] = [page.title, page.body];
    return reply.redirected ? reply.url : reply.status;
}"""
# Of the rows that have the same markup, on this page or an earlier one, axe need see only one.
DROP_REPEATS = """() => {
    const lists = "tbody, ul, ol, select, datalist, .choices, .listing, .spec, .edit-fields";
    const shape = (each) => each.tagName + each.classList + each.getAttributeNames();
    window.seen ??= new Set();
    for (const row of [...document.querySelectorAll(`main :is(${lists}) > *`)].reverse()) {
        const markup = [row.parentNode, row, ...row.querySelectorAll("*")].map(shape).join();
        if (seen.has(markup)) row.remove();
        seen.add(markup);
    }
}"""
RUN_AXE = """async ({ theme, within, runOnly }) => {
    document.documentElement.dataset.bsTheme = theme;
    const options = { resultTypes: ["violations"], preload: false, selectors: false };
    // "region" is slow, and never worse than moderate.
    Object.assign(options, runOnly ? { runOnly } : { rules: { region: { enabled: false } } });
    const { violations } = await axe.run(within, options);
    return violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .flatMap(({ id, nodes }) => nodes.map((at) => `${theme}, ${id}: ${at.html} ${at.failureSummary}`));
}"""


@pytest.fixture
def demo_admin(transactional_db, sandbox, work, monkeypatch, tmp_path, settings):
    """The demo, some time on: a rollout has failed, another is previewed, and there are reports."""
    accounts = populate(sandbox)
    sandbox.behaviour.transition_seconds = 0
    profiles = tmp_path / "credentials"
    profiles.write_text(
        "".join(
            f"[{each.name}]\naws_access_key_id={each.access_key}\naws_secret_access_key={each.secret_key}\n"
            for each in accounts
        )
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profiles))
    admin, _ = furnish(accounts)
    cause_mishaps(sandbox)

    clusters = [named(name) for name in ("genomics-prod", "genomics-dev", "cryo-em", "structures-prod")]
    patches = dict.fromkeys(clusters, settings_patch(Prolog="/shared/slurm/prolog-2.sh"))
    sandbox.fail_next_update(clusters[0].arn, message="The Slurm custom settings might be incompatible.")
    actions.apply(admin, planning.plan_update(admin, patches, "Try the new prolog"), acknowledge=True)
    work()
    planning.plan_update(admin, patches, "Try it again")

    panels.ask_about(clusters[0])
    for key in Survey.objects.filter(read_at=None).values_list("pk", flat=True):
        surveys.take(key)
    schedule = schedules.add_schedule(admin, "Monthly evidence", Format.CSV, Cadence.MONTHLY, "", "")
    building.build(schedules.run_now(admin, schedule).pk)
    settings.ALERT_URLS = ["json://127.0.0.1:9/never-called"]
    destinations.register()
    create_token(admin, actor="admin", name="deploy")
    return admin


def named(name, cluster=None):
    return Resource.objects.get(name=name, cluster__name=cluster)


def addresses():
    cluster, group = named("genomics-prod").pk, named("compute", "genomics-prod").pk
    changes = Change.objects.filter(state__in=["awaiting_approval", "failed", "planned"])
    return [
        "/incidents/",
        f"/incidents/{Problem.objects.get(code='IamInstanceProfileNotFound').pk}/",
        "/problems/",
        f"/problems/{Problem.objects.get(code='IamInstanceProfileNotFound').pk}/",
        "/changes/",
        "/changes/upcoming/",
        *(f"/changes/{change.pk}/" for change in changes),
        "/clusters/?region=us-east-1",
        "/search/?q=genom",
        f"/resources/{cluster}/",
        *(f"/clusters/{cluster}/{tab}/" for tab in TABS),
        f"/resources/{group}/",
        f"/resources/{group}/edit/",
        *(f"/resources/{cluster}/{page}/" for page in ("history", "export", "owner", "delete")),
        f"/resources/edit/?arn={named('cryo-em').arn}",
        "/queues/new/",
        f"/queues/new/?parent={cluster}",
        f"/clusters/{named('cryo-em').pk}/checklists/upgrade/",
        f"/checklists/{Checklist.objects.get().pk}/",
        "/compare/?q=genomics",
        "/baselines/",
        f"/baselines/{Baseline.objects.get(tag='env=prod').pk}/",
        "/baselines/new/queues/",
        "/versions/",
        "/capacity/",
        "/node-groups/images/",
        "/node-groups/images/replace/?old=ami-0a1b2c3d4e5f62511",
        "/filters/",
        "/filters/new/",
        "/filters/scripts/require-account/?against=2",
        "/filters/scripts/require-account/cases/",
        "/filters/scripts/require-account/3/publish/",
        f"/filters/clusters/{cluster}/",
        "/events/",
        "/events/?action=resource.changed",
        f"/events/{Event.objects.filter(action='resource.changed_outside').first().pk}/",
        "/reports/",
        "/aws-accounts/",
        "/aws-accounts/add/",
        "/aws-accounts/discover/",
        "/aws-accounts/template/",
        "/alerts/",
        "/alerts/destinations/1/",
        "/users/",
        "/users/add/",
        f"/users/{User.objects.get(username='operator').pk}/",
        "/tokens/",
        "/api-reference/",
        "/security/",
        "/security/totp/",
        "/nowhere/",
    ]


def faults_of(page, address, within="main"):
    page.set_viewport_size(PHONE)
    assert page.evaluate(OPEN, address) == (404 if address == "/nowhere/" else 200), address
    is_wide = page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]
    faults = ["it scrolls sideways"] if is_wide else []
    page.evaluate(DROP_REPEATS)
    faults += page.evaluate(RUN_AXE, {"theme": "dark", "within": within, "runOnly": BY_LOOK})
    page.set_viewport_size(DESKTOP)
    faults += page.evaluate(RUN_AXE, {"theme": "light", "within": within})
    return [f"{address}: {fault}" for fault in faults]


@pytest.mark.timeout(600)
def test_every_kind_of_page_is_accessible_and_fits_a_phone(demo_admin, page, sign_in, live_server):
    page.goto(f"{live_server}/sign-in/")
    page.evaluate(AXE_SCRIPT)
    faults = faults_of(page, "/sign-in/", "html")
    sign_in(page, demo_admin)
    # The frame is the same on every page, and a phone hides its navigation.
    faults += faults_of(page, "/", "html")
    faults += page.evaluate(RUN_AXE, {"theme": "dark", "within": "html", "runOnly": BY_LOOK})
    for address in addresses():
        faults += faults_of(page, address)
    assert not faults, "\n".join(faults)
