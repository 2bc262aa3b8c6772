from playwright.sync_api import expect

from pcsdash.sandbox.catalogue import AMI, BROKEN_AMI
from tests.support.changes import Desk
from tests.support.gates import poll


def test_an_ami_whose_nodes_never_boot_stops_at_its_canary(
    page, live_server, sign_in, operator, api_for, account, sandbox, sync, work
):
    arns = []
    for name, tags in (("genomics", {"env": "prod"}), ("trials", {"env": "dev"})):
        cluster = sandbox.add_cluster(name, tags=tags)
        sizes = {"login": (1, 1), "spot": (0, 8), "compute": (2, 8)}
        arns += [sandbox.add_node_group(cluster, group, scaling=size) for group, size in sizes.items()]
        sandbox.add_queue(cluster, "batch", node_groups=arns[-2:])
    sandbox.behaviour.replacement_seconds = 0
    sync()
    change = Desk(api_for(operator), work).plan(arns, {"amiId": BROKEN_AMI})
    assert change["suggested_canary"]["arn"] == arns[5]

    sign_in(page, operator)
    page.goto(f"{live_server.url}/changes/{change['id']}/")
    expect(page.get_by_label("Canary").locator("option:checked")).to_have_text("trials / compute (suggested)")
    expect(page.get_by_label("Health gate")).to_have_value("40")
    page.get_by_label("I have read the warnings").check()
    page.get_by_role("button", name="Apply to 6 targets").click()
    expect(page.locator("#state")).to_have_text("Queued")
    work()
    expect(page.get_by_text("Waiting for the health gate")).to_be_visible(timeout=30_000)

    poll()
    work()
    expect(page.locator("#state")).to_have_text("Failed", timeout=30_000)
    expect(page.locator("#gate")).to_contain_text("2 new nodes died")
    assert [sandbox.document(arn)["amiId"] for arn in arns] == [AMI] * 5 + [BROKEN_AMI]

    page.get_by_role("button", name="Revert…").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("node group compute")
