from playwright.sync_api import expect

from tests.support.pages import page_of


def test_an_open_cluster_page_asks_for_its_panels_and_fills_them_in(
    transactional_db, fleet, slurm_view, sandbox, survey, page, sign_in, live_server, viewer
):
    sandbox.add_jobs(fleet.queue, 4)
    sign_in(page, viewer)
    with page.expect_response("**/live/?*") as asked:
        page.goto(live_server.url + page_of(fleet.cluster, "jobs"))
    assert asked.value.status == 204
    expect(page.locator("#slurm")).to_contain_text("Waiting for a worker")
    survey()
    expect(page.locator("#slurm")).to_contain_text("4 running", timeout=90_000)
    with page.expect_response("**/live/?*"):
        page.get_by_label("Tabs").get_by_text("Nodes").click()
    survey()
    expect(page.locator("#capacity svg.chart")).to_be_visible(timeout=90_000)
