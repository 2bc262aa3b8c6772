"""The manual's links lead somewhere, and it leaves out no page or variable."""

import json
import re

import pytest

from pcsdash.aws.permissions import READ
from tests.support.programs import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def variables(text):
    return set(re.findall(r"\bPCSDASH_[A-Z0-9_]+", text))


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert PAGES
    assert set(PAGES) <= {file for file, _ in links(README)}


def test_the_configuration_page_has_each_variable_and_no_page_has_another():
    read = variables(" ".join(path.read_text() for path in (ROOT / "pcsdash/settings").glob("*.py")))
    assert variables((ROOT / "docs/configuration.md").read_text()) == read
    assert variables(" ".join(page.read_text() for page in [README, *PAGES])) == read


def test_the_walk_through_grants_what_a_sync_needs_and_no_write_but_tagging():
    [policy] = re.findall(r"```json(.*?)```", (ROOT / "docs/first-change.md").read_text(), flags=re.DOTALL)
    [statement] = json.loads(policy)["Statement"]
    assert set(statement["Action"]) == {*READ.actions, "pcs:TagResource", "pcs:UntagResource"}
