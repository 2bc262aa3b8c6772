import pytest
from playwright.sync_api import expect

from pcsdash.fleet.models import Resource
from pcsdash.sandbox import catalogue


@pytest.fixture
def visit(page, live_server, sign_in, admin, account):
    sign_in(page, admin)
    return lambda path: page.goto(live_server.url + path)


def group_of(page, name):
    return page.get_by_role("group", name=name, exact=True)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def add_setting(page, name, value):
    settings = group_of(page, "Slurm settings")
    press(settings, "Add setting")
    settings.get_by_label("Setting name").last.fill(name)
    settings.get_by_label("Setting value").last.fill(value)


def test_a_cluster_a_group_and_a_queue_are_created_edited_reverted_and_deleted(
    sandbox, account, page, visit, work
):
    def carry_out(button="Preview change"):
        press(page, button)
        page.locator("#apply").get_by_label("Reason").fill("Walk through")
        for box in page.get_by_label("I have read the warnings").all():
            box.check()
        page.locator("#apply").get_by_role("button", name="Apply").click()
        expect(page.locator("#apply")).to_have_count(0)
        work()

    def choose(name, action):
        visit(f"/resources/{Resource.objects.get(name=name).pk}/")
        if action != "Edit":
            page.locator(".page-head summary", has_text="More").click()
        page.locator(".page-head").get_by_role("link", name=action, exact=True).click()
        page.wait_for_load_state()

    def arn(name):
        return Resource.objects.get(name=name).arn

    visit("/clusters/")
    page.get_by_role("link", name="New cluster").first.click()
    press(page, "Continue")
    page.get_by_label("Name", exact=True).fill("genomics")
    page.get_by_label("Size").select_option("Small")
    group_of(page, "Subnet").get_by_role("combobox").fill(catalogue.SUBNETS[0])
    group_of(page, "Security groups").get_by_role("combobox").fill(catalogue.SECURITY_GROUPS[0])
    carry_out()

    choose("genomics", "New node group")
    for label, text in {
        "Name": "compute",
        "Instance type": "c6i.xlarge",
        "Minimum instances": "0",
        "Maximum instances": "4",
        "Launch template": catalogue.LAUNCH_TEMPLATE,
        "Launch template version": "1",
        "Instance profile": f"arn:aws:iam::{account.pk}:instance-profile/{catalogue.INSTANCE_PROFILE}",
        "Subnet": catalogue.SUBNETS[0],
    }.items():
        page.get_by_label(label, exact=True).fill(text)
    carry_out()

    choose("genomics", "New queue")
    page.get_by_label("Name", exact=True).fill("batch")
    page.get_by_label("compute").check()
    carry_out()

    edits = {"genomics": ("KillWait", "60"), "compute": ("Weight", "5"), "batch": ("MaxTime", "1:00:00")}
    for name, (setting, value) in edits.items():
        choose(name, "Edit")
        add_setting(page, setting, value)
        carry_out()
        assert sandbox.settings(arn(name)) == [(setting, value)]

    page.reload()
    carry_out("Revert…")
    assert sandbox.settings(arn("batch")) == []

    for name in ("batch", "compute", "genomics"):
        choose(name, "Delete")
        page.get_by_label(f"Type {name} to confirm").fill(name)
        carry_out("Preview the delete")
    assert not Resource.objects.live().exists()
    assert sandbox.arns() == []


def test_the_editors_controls_work_and_odd_values_survive_a_real_browser(sandbox, mirrored, page, visit):
    odd = {"Features": "a\r\nb", "Unknown": "  \x0c\u2028 "}
    group = mirrored(
        sandbox.add_node_group(
            sandbox.add_cluster("genomics"),
            "compute",
            settings=odd,
            tags={"empty": "", " key\n": "\tvalue"},
            subnetIds=list(catalogue.SUBNETS[:2]),
        )
    )
    visit(f"/resources/{group.pk}/edit/")
    settings = group_of(page, "Slurm settings")

    expect(page.get_by_label("Spot strategy")).to_be_hidden()
    page.get_by_label("Purchase option").select_option("Spot")
    page.get_by_label("Spot strategy").select_option("Lowest price")

    expect(page.locator("#picker-subnets option").first).to_be_attached()
    group_of(page, "Subnets").get_by_label("Move subnet down").first.click()

    add_setting(page, "Weight", "heavy")
    expect(settings).to_contain_text("Weight=heavy is not valid")
    settings.get_by_text("Paste", exact=True).click()
    settings.get_by_label("Name=Value lines").fill("weight = 7\nnonsense")
    press(settings, "Add to the list")
    expect(settings).to_contain_text("Line 2")
    settings.get_by_label("Name=Value lines").fill("weight = 7")
    press(settings, "Add to the list")
    expect(settings.get_by_label("Setting value").last).to_have_value("7")

    scripts = group_of(page, "Scripts after slurmd")
    press(scripts, "Add script")
    scripts.get_by_label("Name", exact=True).fill("mount")
    scripts.get_by_label("Script location").fill("s3://bucket/mount.sh")
    for argument in ("b", "dropped", "a"):
        press(scripts, "Add argument")
        page.keyboard.type(argument)
    scripts.get_by_label("Remove argument").nth(1).click()
    scripts.get_by_label("Move argument up").last.click()

    press(page, "Preview change")
    expect(page.locator("#apply")).to_be_visible()
    edits = {edit.path[-1]: edit.after for edit in group.steps.get().edits}
    assert [script["arguments"] for script in edits.pop("nodeReady")] == [["a", "b"]]
    assert edits == {
        "purchaseOption": "SPOT",
        "allocationStrategy": "lowest-price",
        "subnetIds": [catalogue.SUBNETS[1], catalogue.SUBNETS[0]],
        "Weight": "7",
    }
