"""No page loads anything from another host. The `page` fixture watches this in every browser test too."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# What a browser fetches by itself. A link that a person follows is not among them.
LOADS = re.compile(
    r"""(?:\b(?:src|srcset|poster|hx-get|hx-post)=|<(?:link|use|image)\b[^>]*href=|url\(|@import\s+)
        ["']?(?:https?:)?//[^\s"')]+""",
    re.VERBOSE,
)


@pytest.mark.parametrize("url", ["/", "/sign-in/", "/users/", "/no-such-page/"])
def test_the_content_security_policy_allows_only_our_own_files_and_no_inline_code(client_for, viewer, url):
    header = client_for(viewer).get(url)["Content-Security-Policy"]
    policy = {name: set(sources) for name, *sources in map(str.split, header.split(";"))}
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == {"'none'"}
    assert policy["script-src"] == {"'self'"}
    assert set().union(*policy.values()) <= {"'none'", "'self'", "data:"}


def test_no_template_or_style_sheet_asks_for_a_file_of_another_host():
    files = [*(ROOT / "templates").rglob("*.html"), *(ROOT / "static").rglob("*.css")]
    assert files
    assert LOADS.search('<link rel="stylesheet" href="https://cdn.example.org/a.css">')
    assert [(file.name, found) for file in files for found in LOADS.findall(file.read_text())] == []
