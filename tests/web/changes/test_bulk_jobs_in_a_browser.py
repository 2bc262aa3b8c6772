"""The fleet-wide jobs that admins have, from the pages."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from pcsdash.fleet.accounts import add_account
from pcsdash.live import surveys
from pcsdash.live.models import Survey
from tests.conftest import PASSWORD
from tests.support.programs import wait_for


def change_all(page, url):
    page.goto(url)
    page.get_by_label("Select all on this page").check()
    page.get_by_role("button", name="Change selected").click()


def apply(page):
    page.locator("#apply").get_by_label("Reason").fill("As agreed")
    page.get_by_label("I have read the warnings").check()
    page.get_by_role("button", name=re.compile("^Apply")).click()
    expect(page.locator("#apply")).to_have_count(0)


def test_one_license_is_added_to_lists_that_differ_and_then_reverted(
    page, live_server, sign_in, operator, account, sandbox, sync, work
):
    before = [{"Licenses": "Ansys:2,matlab:5,vcs:1"}, {"licenses": "abaqus:9"}, {}]
    arns = [sandbox.add_cluster(f"c-{number}", settings=each) for number, each in enumerate(before)]
    sync()
    sign_in(page, operator)
    change_all(page, f"{live_server.url}/clusters/")
    entries = page.get_by_role("group", name="Slurm settings: entries to add", exact=True)
    entries.get_by_role("button", name="Add entry").click()
    entries.get_by_label("Setting name").fill("Licenses")
    entries.get_by_label("Setting value").fill("matlab:50")
    page.get_by_role("button", name="Preview change").click()
    apply(page)
    work()
    assert [dict(sandbox.settings(arn)) for arn in arns] == [
        {"Licenses": "Ansys:2,matlab:50,vcs:1"},
        {"licenses": "abaqus:9,matlab:50"},
        {"Licenses": "matlab:50"},
    ]

    page.reload()
    page.get_by_role("button", name="Revert…").click()
    apply(page)
    work()
    assert [dict(sandbox.settings(arn)) for arn in arns] == before


def test_an_ami_is_replaced_across_two_regions_and_two_architectures(
    page, live_server, sign_in, operator, sandbox, sync, work
):
    regions, wanted = ["us-east-1", "eu-west-1"], {}
    add_account("research", regions, actor="admin", writable=True)
    for region in regions:
        cluster = sandbox.add_cluster(region, region=region)
        for architecture, instance_type in {"x86_64": "c7i.large", "arm64": "c7g.large"}.items():
            old, new = (f"ami-0{age}{len(wanted)}" for age in "ab")
            for ami, month in ((old, "10"), (new, "11")):
                members = {"Architecture": architecture, "CreationDate": f"2026-{month}-01T00:00:00.000Z"}
                sandbox.add_image(ami, f"hpc-{architecture}-slurm-25.11-{month}", region, **members)
            sandbox.set_parameter(f"/ami/hpc/{architecture}", new, region)
            wanted[
                sandbox.add_node_group(cluster, instance_type[:3], instance_types=[instance_type], amiId=old)
            ] = new
    sync()
    surveys.tidy()
    for survey in Survey.objects.filter(topic__in=["images", "instances"]):
        surveys.take(survey.key)
    sign_in(page, operator)
    page.goto(f"{live_server.url}/node-groups/")
    page.get_by_role("link", name="Images").click()
    expect(page.get_by_role("row", name="hpc-arm64-slurm-25.11-10")).to_have_count(2)
    page.get_by_label("Select all", exact=True).check()
    page.get_by_role("button", name="Replace selected…").click()
    expect(page.locator("datalist option[value=ami-0b3]")).to_have_count(1)
    page.get_by_label("SSM parameter").fill("/ami/hpc/{arch}")
    page.get_by_role("button", name="Preview change").click()
    expect(page.locator("#diffs")).to_contain_text("hpc-arm64-slurm-25.11-11")
    expect(page.get_by_label("Health gate (minutes)")).to_have_value("40")
    page.get_by_label("Health gate (minutes)").fill("0")
    apply(page)
    work()
    assert {arn: sandbox.document(arn)["amiId"] for arn in wanted} == wanted


def test_a_nights_scale_down_is_restored_across_a_restart(stack, page, sandbox):
    day, night = ({"minInstanceCount": low, "maxInstanceCount": high} for low, high in ((1, 8), (0, 0)))
    dev, prod = (
        sandbox.add_node_group(
            sandbox.add_cluster(env, tags={"env": env}), "compute", scalingConfiguration=day
        )
        for env in ("dev", "prod")
    )
    stack.run("account", "add", "research", "--region", "us-east-1", "--writable")
    page.goto(re.search(rf"{stack.url}/\S+", stack.run("user", "add", "admin", "--role", "admin").stdout)[0])
    for box in page.locator("[type=password]").all():
        box.fill(PASSWORD)
    page.get_by_role("button", name="Set the password and sign in").click()
    expect(page.get_by_role("navigation", name="Main")).to_be_visible()
    wait_for(lambda: len(stack.sql("SELECT 1 FROM fleet_resource")) == 4)

    change_all(page, f"{stack.url}/node-groups/?cluster_tag=env=dev")
    for label in ("Minimum instances", "Maximum instances"):
        page.get_by_label(f"What to do with {label}").select_option("set")
        page.get_by_label(label, exact=True).fill("0")
    page.get_by_role("button", name="Preview change").click()
    page.get_by_text("Schedule and restore").click()
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    morning = datetime.now(ZoneInfo("Asia/Tokyo")) + timedelta(hours=12)
    page.get_by_label("Restore the old values at").fill(f"{morning:%Y-%m-%dT%H:%M}")
    page.get_by_label("Repeat weekly").check()
    apply(page)
    expect(page.locator("#state")).to_have_text("Succeeded", timeout=60_000)
    assert [sandbox.document(arn)["scalingConfiguration"] for arn in (dev, prod)] == [night, day]
    page.goto(f"{stack.url}/changes/upcoming/")
    expect(page.locator("#upcoming li").first).to_contain_text("in 11 h")
    expect(page.locator("#upcoming li").last).to_contain_text(f"{morning:%a at %H:%M} (Asia/Tokyo)")
    page.get_by_text("Add a freeze…").click()

    # The night passes while the workers are dead and their queue is lost.
    for process in (stack.worker, stack.beat, stack.redis):
        process.kill()
    stack.sql("UPDATE changes_change SET restore_at = restore_at - interval '12 hours'")
    stack.sql("UPDATE changes_restore SET due_at = due_at - interval '12 hours'")
    for process in (stack.redis, stack.worker, stack.beat):
        process.start()
    expect(page.locator("#upcoming li")).to_have_count(1, timeout=90_000)
    assert sandbox.document(dev)["scalingConfiguration"] == day
    assert len(sandbox.writes) == 2
