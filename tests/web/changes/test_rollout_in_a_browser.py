from playwright.sync_api import expect


def test_from_the_matrix_to_a_finished_rollout(
    page, live_server, sign_in, operator, account, sandbox, sync, work
):
    settings = [{"KillWait": "60"}] * 3 + [{"Prolog": "/p"}, {"killwait": "5"}]
    arns = [sandbox.add_cluster(f"c-{number}", settings=each) for number, each in enumerate(settings)]
    sync()
    sign_in(page, operator)
    page.goto(f"{live_server.url}/compare/")
    page.get_by_label("Differences only").check()
    expect(page.get_by_role("rowheader", name="Slurm version")).to_have_count(0)
    expect(page.get_by_role("row", name="KillWait").locator("mark")).to_have_text(["not set", "5"])

    page.get_by_label("Select c-3").check()
    page.get_by_label("Select c-4").check()
    page.get_by_role("button", name="Change selected").click()
    to_set = page.get_by_role("group", name="Slurm settings to set", exact=True)
    to_set.get_by_role("button", name="Add setting").click()
    to_set.get_by_label("Setting name").last.fill("KillWait")
    to_set.get_by_label("Setting value").last.fill("60")
    page.get_by_role("button", name="Preview change").click()
    page.locator("#apply").get_by_label("Reason").fill("One grace period everywhere")
    page.get_by_label("I have read the warnings").check()
    assert sandbox.writes == []
    page.get_by_role("button", name="Apply to 2 targets").click()
    expect(page.locator("#state")).to_have_text("Queued")

    work()
    expect(page.locator("#state")).to_have_text("Succeeded", timeout=30_000)
    assert [dict(sandbox.settings(arn)) for arn in arns[3:]] == [
        {"Prolog": "/p", "KillWait": "60"},
        {"killwait": "60"},
    ]
    page.goto(f"{live_server.url}/compare/?show=differences")
    expect(page.get_by_role("row", name="Prolog")).to_have_count(1)
    expect(page.get_by_role("row", name="KillWait")).to_have_count(0)


def test_all_that_match_are_selected_past_the_first_page(
    page, live_server, sign_in, operator, account, sandbox, sync
):
    for number in range(55):
        sandbox.add_cluster(f"c-{number:02}", tags={"env": "prod" if number else "dev"})
    sync()
    sign_in(page, operator)
    page.goto(f"{live_server.url}/clusters/?tag=env=prod")
    page.get_by_label("Select all on this page").check()
    page.get_by_role("link", name="Select all 54 that match").click()
    page.get_by_label("Select c-54").uncheck()
    page.get_by_role("button", name="Change selected").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Edit 53 clusters")
