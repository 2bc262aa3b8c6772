"""A program written against a release keeps working: nothing that `released/` lists may go missing.

At a release, add what is new to those files with `pytest tests/promises/test_interface.py --record-release`.
"""

import csv
import io
import re
import sys
from importlib import import_module

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pcsdash.moved import MOVED, OldModules
from tests.promises import interface
from tests.support.programs import ROOT

LISTS = (
    "/aws-accounts/", "/baselines/", "/baselines/{baseline}/", "/changes/", "/changes/{change}/",
    "/clusters/", "/node-groups/", "/queues/", "/compare/", "/filters/", "/users/", "/problems/",
    "/versions/",
)  # fmt: skip


@pytest.fixture
def missing(request):
    def compare(kind, offered):
        offered = set(offered)
        if request.config.getoption("record_release"):
            path = interface.RELEASED / f"{kind}.txt"
            path.touch()
            path.write_text("".join(f"{line}\n" for line in sorted(offered.union(interface.released(kind)))))
        assert interface.released(kind)
        return [line for line in interface.released(kind) if line not in offered]

    return compare


@pytest.mark.parametrize(
    "kind", ["routes", "operation_ids", "rest_members", "commands", "variables", "tasks"]
)
def test_nothing_that_was_released_is_missing(kind, missing):
    assert missing(kind, getattr(interface, kind)()) == []


def test_released_names_can_be_imported_and_take_the_same_calls(request, missing):
    if request.config.getoption("record_release"):
        missing("names", interface.names())
        missing("constants", interface.constants())
    assert interface.broken_names() == []


@pytest.mark.one_database
def test_released_metrics_keep_their_labels(sandbox, account, sync, client, settings, missing):
    sandbox.add_cluster("one")
    sync()
    settings.METRICS_TOKEN = "token"
    text = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    families = list(text_string_to_metric_families(text))
    labelled = {f"{each.name} {label}" for each in families for s in each.samples for label in s.labels}
    assert missing("metrics", labelled | {family.name for family in families}) == []


@pytest.mark.one_database
def test_released_exports_keep_their_columns_in_place(
    sandbox, account, sync, admin, api_for, client_for, missing
):
    arn = sandbox.add_cluster("one")
    sync()
    api, client = api_for(admin), client_for(admin)
    patch = {"tags": {"team": "hpc"}}
    ids = {
        "change": api.post("changes", {"targets": [arn], "patch": patch, "reason": "Tag"}).json()["id"],
        "baseline": api.post("baselines", {"name": "Tags", "kind": "cluster", "patch": patch}).json()["id"],
    }
    replies = {url: client.get(url.format(**ids), {"format": "csv"}) for url in LISTS}
    replies["events"] = api.get("events/export", format="csv")
    assert all(reply["Content-Type"].startswith("text/csv") for reply in replies.values())
    headers = {
        url: next(csv.reader(io.StringIO(reply.getvalue().decode("utf-8-sig"))))
        for url, reply in replies.items()
    }
    offered = [f"{url} {at:02} {name}" for url, names in headers.items() for at, name in enumerate(names, 1)]
    assert missing("export_columns", offered) == []


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("shutil:copyfile(src, dst, *, follow_symlinks=)", ""),
        ("shutil:copyfile(src, dst)", ""),
        ("shutil:copyfile(src)", "missing a required argument"),
        ("shutil:copyfile(src, dst=)", "missing a required argument"),
        ("shutil:copyfile(dst, src)", "another order"),
        ("shutil:copyfile(src, dst, follow_symlinks=)", "too many positional arguments"),
        ("shutil:copyfile(src, dst, *, quietly=)", "unexpected keyword argument"),
        ("shutil:copy_file(src, dst)", "has no attribute"),
        ("shutil.files:copyfile(src, dst)", "No module named"),
    ],
)
def test_the_check_of_names_notices_each_kind_of_break(line, fault):
    found = interface.fault_of(line)
    assert fault in found
    assert bool(found) == bool(fault)


def test_a_moved_name_is_the_same_object_under_its_old_name(tmp_path, monkeypatch):
    package = tmp_path / "shop"
    package.mkdir()
    for name, text in {"__init__": "", "new": "price = cost = object()", "kept": "stock = 1"}.items():
        (package / f"{name}.py").write_text(text)
    table = {"gone": "new", "gone.inner": "new", "kept:fee": "new:cost"}
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [OldModules(table, "shop"), *sys.meta_path])
    gone, inner, kept, new = (import_module(f"shop.{name}") for name in ("gone", "gone.inner", "kept", "new"))
    assert gone.price is inner.price is kept.fee is new.price
    assert kept.stock == 1
    assert not hasattr(kept, "price")


def test_pcsdash_itself_imports_no_module_that_is_gone():
    paths = {old: ROOT / "pcsdash" / old.replace(".", "/") for old in MOVED if ":" not in old}
    gone = {old for old, path in paths.items() if not (path.is_dir() or path.with_suffix(".py").exists())}
    sources = [
        path for folder in ("pcsdash", "tests", "benchmarks") for path in (ROOT / folder).rglob("*.py")
    ]
    imported = {
        name
        for path in sources
        for name in re.findall(r"(?:from|import) pcsdash\.([\w.]+)", path.read_text())
    }
    assert imported
    assert imported & gone == set()
