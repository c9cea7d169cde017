"""The installed manual pages and documents."""

import re

import pytest
from common import ROOT

DOCS = "/usr/share/doc/pcmfm"


def rendered(machine, page):
    return " ".join(machine.run("env", "MANWIDTH=1000", "man", page).split())


def help_rows(machine, *words):
    """Those of the flags, or of the verbs."""
    rows = machine.run(*words, "--help").split("\n\n")[2].splitlines()
    assert rows
    return [" ".join(row.split()) for row in rows]


@pytest.mark.parametrize("page", ["pcmfm(1)", "pcmfmd.conf(5)", "pcmfmd(8)"])
def test_a_page_is_found_indexed_and_set_without_a_warning(installed, page):
    path = installed.run("man", "--where", page).strip()
    assert path.endswith(".gz")
    assert f'"{page[:-3]} - ' in installed.run("lexgrog", path)
    assert installed.run("sh", "-c", 'MANWIDTH=80 man --warnings=w -l "$0" >/dev/null', path) == ""


def test_the_daemons_page_has_every_flag(installed):
    page = rendered(installed, "pcmfmd")
    assert [row for row in help_rows(installed, "pcmfmd") if row not in page] == []


def test_the_tools_page_has_every_verb_with_its_flags(installed):
    page = rendered(installed, "pcmfm")
    for verb_row in help_rows(installed, "pcmfm"):
        assert verb_row in page
        verb = verb_row.split()[0]
        section = page.partition(f" {verb} pcmfm {verb} ")[2].partition("Example:")[0]
        missing = [row for row in help_rows(installed, "pcmfm", verb) if row not in section]
        assert section and [row.split()[0] for row in missing] == ["-h,", "--version"]


def test_the_configurations_page_has_every_key(installed):
    page = rendered(installed, "pcmfmd.conf")
    rows = installed.run("pcmfmd", "--list-keys").splitlines()[2:]
    assert rows
    for row in rows:
        key, accepts, default, meaning = (cell.strip(" `") for cell in row.split("|")[1:-1])
        ending = "Required" if default == "required" else f"Default: {default}"
        assert f"{key} {meaning}. Accepts {accepts}. {ending}." in page


def test_the_configurations_page_has_an_example_that_works(installed):
    example = re.search(r"EXAMPLE (.*\};)", rendered(installed, "pcmfmd.conf"))[1]
    installed.write("/run/example.conf", example)
    installed.run("pcmfmd", "--config", "/run/example.conf", "--check")


def test_documents_and_examples_are_installed_as_they_are(installed):
    for source, folder in (("docs", DOCS), ("config", f"{DOCS}/examples")):
        for path in (ROOT / source).glob("*.*"):
            assert installed.path(f"{folder}/{path.name}").read_bytes() == path.read_bytes()


def test_the_documents_links_lead_to_installed_files(installed):
    pages = "".join(path.read_text() for path in installed.path(DOCS).glob("*.md"))
    targets = set(re.findall(r"\]\(([^):#]+)[#)]", pages))
    assert targets
    assert [name for name in targets if not installed.path(f"{DOCS}/{name}").exists()] == []
