import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect

from pcsdash.changes import actions
from pcsdash.changes.models import Change
from pcsdash.filters import results
from pcsdash.filters.library import create_script, save_version
from pcsdash.filters.models import Version
from pcsdash.filters.publishing import publish
from pcsdash.filters.starters import SKELETON
from pcsdash.fleet.models import Resource

EDIT = "/filters/scripts/policy/edit/"


@pytest.fixture
def script(operator):
    return create_script(operator, "policy", SKELETON.encode()).version.script


def as_a_browser_sends(text):
    return text.replace("\n", "\r\n")


def test_an_upload_loses_its_bom_and_says_so(client_for, operator):
    upload = SimpleUploadedFile("cli_filter.lua", b"\xef\xbb\xbf" + SKELETON.encode())

    page = client_for(operator).post(reverse("filter-new"), {"name": "policy", "upload": upload}, follow=True)

    assert "Removed the byte order mark" in page.text
    assert client_for(operator).get(reverse("filter-download", args=["policy", 1])).text == SKELETON


def test_the_bench_says_that_it_ran_an_upload_without_its_bom(client_for, operator):
    upload = SimpleUploadedFile("cli_filter.lua", b"\xef\xbb\xbf" + SKELETON.encode())

    page = client_for(operator).post(reverse("filter-bench"), {"upload": upload, "slurm_version": "25.11"})

    assert page.context["result"].verdict == "accepted"
    assert "Removed the byte order mark" in page.text


def test_an_oversize_upload_is_refused_and_the_typed_text_kept(client_for, operator, script):
    upload = SimpleUploadedFile("cli_filter.lua", b"-" * (2**20 + 1))

    page = client_for(operator).post(EDIT, {"source": "-- typed", "upload": upload, "based_on": 1})

    assert "over 1 MB" in page.text
    assert "-- typed" in page.text


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_editing_in_the_page_keeps_the_scripts_line_endings(client_for, operator, ending):
    create_script(operator, "policy", SKELETON.replace("\n", ending).encode())

    client_for(operator).post(
        EDIT, {"source": as_a_browser_sends(f"\n-- <b>new</b>\n{SKELETON}"), "based_on": 1}
    )

    assert Version.objects.get(number=2).source == f"\n-- <b>new</b>\n{SKELETON}".replace("\n", ending)
    page = client_for(operator).get(reverse("filter-detail", args=["policy"]))
    assert '<div class="diff-after">+-- &lt;b&gt;new&lt;/b&gt;</div>' in page.text
    assert "<b>new" not in page.text


def test_an_edit_that_crossed_anothers_is_refused_once(client_for, operator, second_operator, script):
    save_version(second_operator, script, f"-- theirs\n{SKELETON}".encode())

    form = client_for(operator).post(EDIT, {"source": "-- mine", "based_on": 1}).context["form"]

    assert "second_operator saved version 2" in form.non_field_errors()[0]
    assert (form["source"].value(), form["based_on"].value()) == ("-- mine", 2)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("url", ["/filters/new/", EDIT])
def test_an_upload_is_stored_after_a_refusal(client_for, operator, second_operator, script, url, ending):
    save_version(second_operator, script, f"-- theirs\n{SKELETON}".encode())
    client, text = client_for(operator), f"-- uploaded\n{SKELETON}".replace("\n", ending)
    upload = SimpleUploadedFile("cli_filter.lua", text.encode())
    form = client.post(
        url, {"name": "Not valid", "source": SKELETON, "based_on": 1, "upload": upload}
    ).context["form"]

    shown = {field.name: field.value() or "" for field in form}
    client.post(
        url, shown | {"name": "valid", "source": as_a_browser_sends(shown["source"].replace("\r", ""))}
    )

    assert Version.objects.latest("pk").source == text


def test_another_refusal_does_not_count_as_the_warning_of_a_newer_version(client_for, operator, script):
    save_version(operator, script, f"-- theirs\n{SKELETON}".encode())

    form = client_for(operator).post(EDIT, {"source": " ", "based_on": 1}).context["form"]

    assert form["based_on"].value() == "1"


def test_a_viewer_reads_scripts_and_is_offered_no_change(client_for, viewer, script):
    page = client_for(viewer).get(reverse("filter-detail", args=["policy"]))

    assert "slurm_cli_pre_submit" in page.text
    assert EDIT not in page.text
    assert client_for(viewer).post(EDIT, {"source": "--"}).status_code == 403


def test_the_cluster_panel_follows_a_delivery(
    client_for, operator, outsider, script, sandbox, account, sync, work
):
    sandbox.client("s3").create_bucket(Bucket="scripts")
    plugin = {
        "name": "site-policy",
        "type": "STARLARK",
        "scriptSource": {"scriptLocation": "s3://other/a.star"},
    }
    settings = {"CliFilterPlugins": "cli_filter/lua"}
    arn = sandbox.add_cluster("genomics", version="25.11", settings=settings, jobSubmitPlugins=[plugin])
    sandbox.add_node_group(arn, "login")
    sync()
    client, pk = client_for(operator), Resource.objects.get(arn=arn).pk
    before = client.get(reverse("cluster-cli-filter", args=[pk])).text
    for words in ("slurm-25.11/cli_filter.lua", "Submissions fail on login", "site-policy", "can bypass"):
        assert words in before

    client.post(
        reverse("filter-publish", args=["policy", 1]), {"account": account.pk, "bucket": "s3://scripts/"}
    )
    page = client.get(reverse("filter-deliver", args=[pk]))
    for words in (
        "login sessions end",
        "reports ACTIVE before",
        "Standalone login nodes",
        "aws s3 cp s3://scripts/policy/v1-",
    ):
        assert words in page.text
    assert client_for(outsider).get(reverse("filter-deliver", args=[pk])).status_code == 404
    planned = client.post(
        reverse("filter-deliver", args=[pk]), {"publication": page.context["publication"].pk}
    )
    assert planned.url == reverse("change", args=[Change.objects.get().pk])
    actions.apply(operator, Change.objects.get(), acknowledge=True)
    work()

    after = client.get(reverse("cluster-cli-filter", args=[pk])).text
    assert ">policy v1</a>" in after
    assert "Submissions fail on" not in after


def test_what_another_accounts_operator_published_is_never_the_default(
    client_for, operator, outsider, script, sandbox, account, other_account, sync
):
    sandbox.client("s3").create_bucket(Bucket="theirs")
    sandbox.add_cluster("genomics", version="25.11")
    sync()
    publish(outsider, script.latest, other_account, "theirs")
    client = client_for(operator)

    page = client.get(reverse("filter-deliver", args=[Resource.objects.get().pk]))

    assert page.context["form"]["publication"].value() is None
    assert "policy v1 in s3://theirs, by outsider through engineering" in page.text
    assert "aws s3 cp" not in page.text
    assert "theirs" not in client.get(reverse("filter-publish", args=["policy", 1])).text


def test_a_script_is_tried_edited_and_caught_by_its_cases_in_the_browser(
    page, sign_in, live_server, operator, monkeypatch
):
    monkeypatch.setattr(results, "TIMEOUT_SECONDS", 600)
    sign_in(page, operator)
    page.goto(live_server.url + reverse("filter-list"))
    page.get_by_role("button", name="Add require-account").click()
    result = page.locator("#bench-result")

    page.get_by_label("Command line").fill("sbatch --time=1h")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(result).to_contain_text("refuses --time=1h")
    page.get_by_label("Command line").fill("srun hostname")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(result).to_contain_text("Name the account to charge")

    page.get_by_role("button", name="Save as a case").click()
    expect(page.get_by_label("Command line")).to_have_value("srun hostname")
    page.get_by_label("Name", exact=True).fill("Interactive")
    page.get_by_label("Expected verdict").select_option("rejected")
    page.get_by_role("button", name="Save the case").click()

    page.get_by_role("link", name="Edit", exact=True).click()
    upload = page.get_by_label("Or upload a file")
    upload.set_input_files({"name": "cli_filter.lua", "mimeType": "text/plain", "buffer": b"if then"})
    page.get_by_role("button", name="Run", exact=True).click()
    expect(result).to_contain_text("Every submission would fail")
    upload.set_input_files([])
    editor = page.get_by_label("Script", exact=True)
    editor.fill(editor.input_value().replace("log_error", "log_user"))
    page.get_by_role("button", name="Run", exact=True).click()
    expect(result).to_contain_text("Accepted, with warnings")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("This version fails 3 of its 4 cases.")).to_be_visible()
