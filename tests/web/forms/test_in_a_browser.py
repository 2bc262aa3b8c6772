"""One test for each way in which a page could mislead, lose what was typed, or act twice."""

import re

import pytest
from playwright.sync_api import expect

from pcsdash.access.models import Account, Token
from pcsdash.audit.log import log
from pcsdash.audit.models import Event
from pcsdash.changes.models import Change
from pcsdash.reports.models import Schedule
from pcsdash.sandbox import Fault
from tests.conftest import PASSWORD
from tests.support.changes import Desk, settings_patch
from tests.support.pages import page_of


@pytest.fixture
def cluster(sandbox, account, sync):
    arn = sandbox.add_cluster("genomics")
    sandbox.add_cluster("astro")
    sync()
    return arn


@pytest.fixture
def visit(page, live_server, sign_in, admin):
    sign_in(page, admin)
    return lambda path: page.goto(live_server.url + path)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def poll(page):
    page.evaluate("htmx.trigger('#poll', 'poll')")


def add_setting(page, name, value):
    settings = page.get_by_role("group", name=re.compile("^Slurm settings( to set)?$"))
    press(settings, "Add setting")
    settings.get_by_label("Setting name").last.fill(name)
    settings.get_by_label("Setting value").last.fill(value)
    return settings


def test_back_from_a_preview_gives_the_form_as_it_was_left(visit, page, cluster):
    visit("/clusters/")
    page.get_by_label("Select genomics").check()
    page.get_by_label("Select astro").check()
    press(page, "Change selected")
    values = add_setting(page, "DefMemPerCPU", "lots").get_by_label("Setting value")
    press(page, "Preview change")
    expect(page.locator(".edit-pair .edit-finding")).to_contain_text("DefMemPerCPU=lots is not valid")
    expect(page.get_by_text("DefMemPerCPU=lots is not valid")).to_have_count(1)
    values.fill("2048")
    press(page, "Preview change")
    page.wait_for_url("**/changes/*/")

    page.go_back()
    expect(values).to_have_value("2048")
    add_setting(page, "Prolog", "/opt/p.sh")
    press(page, "Preview change")
    page.get_by_role("link", name="Back to the form", exact=True).click()
    expect(page.get_by_text("2 targets, starting with")).to_be_visible()
    assert [box.input_value() for box in values.all()] == ["2048", "/opt/p.sh"]


def test_a_form_outlasts_its_session_and_is_submitted_after_signing_in_beside_it(visit, page, cluster):
    visit(page_of(cluster) + "edit/")
    add_setting(page, "Prolog", "/opt/p.sh")
    page.context.clear_cookies(name="sessionid")
    poll(page)
    expect(page.locator("#signed-out")).to_be_in_viewport()
    with page.expect_popup() as popup:
        page.get_by_role("link", name="sign in again in a new tab").click()
    popup.value.locator("[name=login]").fill("admin")
    popup.value.get_by_label("Password").fill(PASSWORD)
    press(popup.value, "Sign in")
    expect(page.locator("#signed-out")).to_be_hidden()
    press(page, "Preview change")
    page.wait_for_url("**/changes/*/")
    assert Change.objects.get().steps.get().diff[0]["after"] == "/opt/p.sh"


def test_saving_an_older_tab_keeps_what_a_newer_one_saved(visit, page, account):
    visit(f"/aws-accounts/{account.pk}/")
    newer = page.context.new_page()
    newer.goto(page.url)
    newer.get_by_label("Allow changes").uncheck()
    newer.get_by_label("us-west-2").check()
    press(newer, "Save")
    newer.wait_for_url("**/aws-accounts/")

    page.get_by_label("Name", exact=True).fill("science")
    press(page, "Save")
    page.wait_for_url("**/aws-accounts/")
    saved = Account.objects.get()
    assert (saved.name, saved.writable, saved.locations.count()) == ("science", False, 2)


def test_a_double_click_or_a_reload_acts_once(visit, page, cluster, api_for, admin, work):
    change = Desk(api_for(admin), work).plan(cluster, settings_patch(DefMemPerCPU="2048"))
    visit(f"/changes/{change['id']}/")
    for box in page.get_by_label("I have read the warnings").all():
        box.check()
    page.get_by_role("button", name="Apply").dblclick()
    expect(page.locator("#state")).to_have_text("Queued")
    work()
    poll(page)
    expect(page.locator("#state")).to_have_text("Succeeded")
    assert not Event.objects.filter(action="change.refused").exists()

    visit("/tokens/")
    page.get_by_label("Name", exact=True).fill("deploy")
    page.get_by_role("button", name="Make the token").dblclick()
    expect(page.get_by_text("Copy your token now")).to_be_visible()
    page.reload()
    assert Token.objects.filter(name="deploy").count() == 1

    visit("/reports/")
    page.get_by_text("Run this report on a schedule").click()
    page.get_by_label("Name", exact=True).fill("monthly")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Scheduled monthly.")).to_be_visible()
    assert Schedule.objects.count() == 1


def test_a_lists_box_agrees_with_its_rows_and_its_export_and_a_refused_tab_stops(visit, page, cluster, admin):
    visit("/clusters/")
    box = page.locator(".toolbar [name=q]")
    box.fill("astro")
    box.press("Enter")
    page.wait_for_url("**q=astro")
    page.go_back()
    expect(page.get_by_role("link", name="genomics")).to_be_visible()
    expect(box).to_have_value("")

    box.fill("geno")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = download.value.path().read_text()
    assert ("genomics" in exported, "astro" in exported) == (True, False)

    admin.grants.all().delete()
    log("role.revoked", "Took the role")
    expect(page.locator("#trouble")).to_contain_text("stopped updating")
    assert Event.objects.filter(action="access.refused").count() == 1


def test_what_was_not_read_is_not_known(visit, page, sandbox, account, sync):
    cluster = sandbox.add_cluster("genomics")
    sandbox.add_node_group(cluster, "compute")
    sandbox.inject(Fault.DENIED, "ListComputeNodeGroups")
    sync()
    visit(page_of(cluster))
    expect(page.locator("#diagram")).to_contain_text("Not known")
    page.locator("#search").fill("compute")
    expect(page.locator("#suggestions")).to_contain_text("Not known")


def test_the_timeline_answers_who_changed_a_setting(visit, page, cluster, api_for, operator, work):
    Desk(api_for(operator), work).run(cluster, settings_patch(DefMemPerCPU="2048"))
    visit("/events/")
    page.locator(".toolbar [name=q]").fill("defmem")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=defmem")
    row = page.get_by_role("listitem").filter(has_text="Updated cluster genomics")
    expect(row).to_contain_text(re.compile("2048.*operator", re.S))
