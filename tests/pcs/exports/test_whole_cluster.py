import re
import subprocess

import hcl2
import pytest
from django.urls import reverse

from pcsdash.fleet.models import Resource
from tests.support.code import UNKNOWN, checked, codes, entry, plan


@pytest.fixture
def export(account, fleet, sandbox, sync, api_for, viewer):
    twin = sandbox.add_node_group(fleet.cluster, "Gpu")
    sandbox.add_queue(fleet.cluster, "both", [fleet.group, twin])
    sandbox.add_queue(fleet.cluster, "idle")
    sync()

    def get(format, arn=fleet.cluster):
        return api_for(viewer).get(
            f"resources/{Resource.objects.get(arn=arn).pk}/export", format=format, whole=True
        )

    return get


def test_terraform_refers_to_each_resource_and_imports_it(export, sandbox):
    text = export("terraform").json()["text"]
    parsed = hcl2.loads(text)
    assert {block["id"].strip('"') for block in parsed["import"]} == set(sandbox.arns())
    assert len({block["to"] for block in parsed["import"]}) == len(parsed["resource"]) == 6
    assert text.count("= awscc_pcs_cluster.my_hpc.cluster_id\n") == 5
    assert "= awscc_pcs_compute_node_group.gpu2.compute_node_group_id\n" in text
    assert '"pcs_' not in text


def planned(value):
    """A value as python-hcl2 reads it, as a plan has it: without quotes, and unknown if it is a reference."""
    if isinstance(value, dict):
        return {key.strip('"'): planned(item) for key, item in value.items() if not key.startswith("__")}
    if isinstance(value, list):
        return list(map(planned, value))
    if isinstance(value, str):
        return UNKNOWN if re.fullmatch(r"\$\{awscc_.*\}", value) else value.strip('"')
    return value


def test_a_copy_made_with_terraform_passes_our_own_check_but_for_its_empty_queue(export):
    text = export("terraform").json()["text"]
    entries = [
        entry(type_name.removeprefix("awscc_pcs_"), None, arguments, name=label)
        for block in planned(hcl2.loads(text)["resource"])
        for type_name, labelled in block.items()
        for label, arguments in labelled.items()
    ]
    resources = checked(plan(*entries))
    assert "unknown_property" not in codes(resources, "unchecked")
    refused = {each["address"]: codes([each], "refusals") for each in resources if each["refusals"]}
    assert (len(resources), refused) == (6, {"awscc_pcs_queue.idle": ["no_node_groups"]})
    assert "To make it anew, give it at least one." in text.replace("\n# ", " ")


def test_the_template_passes_cfn_lint_and_our_own_check(export, tmp_path, require_program):
    (path := tmp_path / "cluster.yaml").write_text(text := export("cloudformation").json()["text"])
    resources = checked(text)
    assert (len(resources), codes(resources, "refusals"), codes(resources, "unchecked")) == (6, [], [])
    result = subprocess.run([require_program("cfn-lint"), path], capture_output=True, text=True, timeout=170)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_page_offers_it_for_a_cluster_only(export, fleet, client_for, viewer):
    url, client = (
        reverse("resource-export", args=[Resource.objects.get(arn=fleet.cluster).pk]),
        client_for(viewer),
    )
    assert "?format=terraform&amp;whole=true" in client.get(url).text
    download = client.get(f"{url}?format=terraform&whole=true&download")
    assert download.text.count("import {") == 6
    assert [export("cli").status_code, export("terraform", fleet.queue).status_code] == [422, 422]
