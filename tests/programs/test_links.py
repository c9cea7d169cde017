"""Every relative link in the README and the manual leads to a file, and to a heading in it."""

import re
from pathlib import Path

import pytest
from common import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose_of(page: Path) -> str:
    """Leaves out the code blocks, whose comments look like headings."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page: Path) -> set[str]:
    """GitHub makes them from the headings: lower case, without punctuation, hyphens for spaces."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> list[str]:
    def resolves(link: str) -> bool:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\(([^)]+)\)", prose_of(page))
    return [link for link in links if "://" not in link and not resolves(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# Eb/N0, in `dB`\n```\n# Comment\n```\n")
    good = ["#here", "other.md", "other.md#ebn0-in-db", "https://example.org/gone.md"]
    bad = ["#ebn0-in-db", "gone.md", "other.md#here", "other.md#comment"]
    page = tmp_path / "page.md"
    page.write_text("# Here\n" + "".join(f"[text]({link})\n" for link in good + bad))
    assert broken_links(page) == bad
