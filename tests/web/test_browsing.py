"""What only a browser can show: live regions, the keyboard, and failures of the connection."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.pages import page_of


@pytest.fixture
def cluster(live_server, page, sign_in, account, sandbox, sync, operator):
    arn = sandbox.add_cluster("genomics", version="25.05")
    sync()
    sign_in(page, operator)
    return arn


def poll(page):
    """Without waiting for the timer."""
    page.evaluate("htmx.trigger('#poll', 'poll')")


def test_a_refresh_keeps_selection_focus_typing_and_open_menus(page, live_server, cluster, sandbox, sync):
    page.goto(f"{live_server}/clusters/")
    box = page.get_by_label("Select genomics")
    box.check()  # first, since a click outside a menu closes it
    page.get_by_text("More filters").click()
    page.get_by_label("Has setting").fill("Prol")
    box.press("Shift")

    sandbox.add_cluster("astro")
    sync()
    poll(page)
    expect(page.get_by_role("link", name="astro")).to_be_visible()
    expect(box).to_be_checked()
    expect(box).to_be_focused()
    expect(box).to_have_css("outline-style", "solid")
    expect(page.get_by_label("Select astro")).not_to_be_checked()
    expect(page.get_by_label("Has setting")).to_be_visible()
    expect(page.get_by_label("Has setting")).to_have_value("Prol")

    page.get_by_label("Has setting").press("Enter")
    expect(page).to_have_url(f"{live_server}/clusters/?has=Prol")
    page.get_by_title("Remove this filter").click()
    expect(page.get_by_role("link", name="astro")).to_be_visible()


def test_the_keyboard_alone_reaches_a_resource_by_name_id_or_arn(page, live_server, cluster, sandbox, sync):
    sandbox.add_node_group(sandbox.add_cluster("astro"), "login")
    group = sandbox.add_node_group(cluster, "login")
    queue = sandbox.add_queue(cluster, "batch")
    sync()
    page.goto(live_server.url)
    for text, arn in (("genomics / login", group), (queue.rpartition("/")[2], queue), (cluster, cluster)):
        page.keyboard.press("Control+k")
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        page.wait_for_url(live_server + page_of(arn))


def test_a_change_is_found_by_keyboard_previewed_and_watched(page, live_server, cluster, sandbox, sync, work):
    page.goto(live_server.url)
    page.keyboard.type("/geno")
    expect(page.locator("#suggestions a")).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page).to_have_url(live_server + page_of(cluster))

    page.get_by_role("button", name="Turn on").click()
    page.get_by_label("Reason").fill("Policy")
    page.get_by_label("I have read the warnings").check()
    sandbox.add_cluster("astro")
    sync()
    page.evaluate("new Promise(done => addEventListener('refreshed', done))")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#state")).to_have_text("Queued")
    work()
    poll(page)
    expect(page.locator("#state")).to_have_text("Succeeded")
    expect(page.get_by_role("button", name="Revert")).to_be_visible()


def test_failures_are_shown_and_an_ended_session_goes_to_sign_in(page, live_server, cluster):
    page.goto(f"{live_server}/queues/")
    trouble = page.locator("#trouble")
    for answer, expected in (
        (lambda r: r.abort(), "cannot be reached"),
        (lambda r: r.fulfill(status=502), "502"),
    ):
        page.route("**/poll/*", answer)
        poll(page)
        expect(trouble).to_contain_text(expected)
    page.unroute_all()
    poll(page)
    expect(trouble).to_be_hidden()

    page.context.clear_cookies()
    expect(page).to_have_url(re.compile(r"\?next=%2Fqueues%2F$"))
