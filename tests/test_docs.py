"""The manual's links lead somewhere, it leaves out no page or variable, and its words are plain."""

import json
import re

import pytest

from pcsdash.aws.permissions import READ
from tests.support.programs import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
PLAIN_WORDS = {
    r"mend(s|ed|ing)?": "fix",
    r"(un)?tick(s|ed|ing)?": "select, turn on or complete",
    r"(a|each|every|first|last|next|one) look|look(s|ed|ing)? (again|for)": "poll or check",
    r"(?<!IP )(?<!email )address(es)?": "URL or IP address",
    r"told|hears? of": "alert or notify",
    r"carr(y|ies|ied) on": "continue",
    r"turn(s|ed)? (away|down)": "refuse",
}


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


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_a_page_uses_the_ordinary_word(page):
    """Routes, codes and flags keep their spelling, so code and link targets are left out."""
    text = " ".join(re.sub(r"`[^`]*`|\]\([^)]*\)", "", prose(page)).split())
    odd = {
        found[0]: f"write {plain}"
        for pattern, plain in PLAIN_WORDS.items()
        for found in re.finditer(rf"\b({pattern})\b", text, flags=re.IGNORECASE)
    }
    assert odd == {}


def test_the_readme_links_to_every_page():
    assert PAGES
    assert set(PAGES) <= {file for file, _ in links(README)}


def test_the_configuration_page_has_each_variable_and_no_page_has_another():
    readers = [*(ROOT / "pcsdash/settings").glob("*.py"), ROOT / "pcsdash/cli/server.py"]
    read = variables(" ".join(path.read_text() for path in readers))
    assert variables((ROOT / "docs/configuration.md").read_text()) == read
    assert variables(" ".join(page.read_text() for page in [README, *PAGES])) == read


def test_the_walk_through_grants_what_a_sync_needs_and_no_write_but_tagging():
    [policy] = re.findall(r"```json(.*?)```", (ROOT / "docs/first-change.md").read_text(), flags=re.DOTALL)
    [statement] = json.loads(policy)["Statement"]
    assert set(statement["Action"]) == {*READ.actions, "pcs:TagResource", "pcs:UntagResource"}
