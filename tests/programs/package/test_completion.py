"""Completion, by typing into an interactive bash that must find it by itself."""

import re

import pytest

TAB, INSERT_ALL, LINE_START = "\t", "\x1b*", "\x01"


@pytest.fixture(scope="module")
def type_in(installed):
    """Returns the line as it stands after those keys."""
    installed.write("/run/typing/flight.wav", "")
    installed.write("/run/typing/passes/first.wav", "")

    def line_after(keys):
        start = "source /usr/share/bash-completion/bash_completion"
        typed = f"{start}\n{keys}>'{LINE_START}printf '\\n<%s\\n' '\n"
        screen = installed.run("bash", "--norc", "-i", input=typed, folder="/run/typing")
        return re.search(r"^<(pcmfm.*)>$", screen, re.MULTILINE)[1]

    return line_after


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("pcmfm dem", "od "),
        ("pcmfm --v", "ersion "),
        ("pcmfm demod --bit", "-rate "),
        ("pcmfm demod fl", "ight.wav "),
        ("pcmfm demod pa", "sses/"),
        ("pcmfm demod -o fl", "ight.wav "),
        ("pcmfm demod --report=fl", "ight.wav "),
        ("pcmfm demod --format cf", "32 "),
        ("pcmfm demod --bit-rate fl", ""),
        ("pcmfm replay --loop fl", "ight.wav "),
        ("pcmfm gen --premod=ga", "ussian "),
        ("pcmfm gen --code biphase-s", " "),
        ("pcmfm gen --echo ", ""),
        ("pcmfm status fl", ""),
        ("pcmfm scan --set signal.bit", "_rate="),
        ("pcmfm nonsense --f", ""),
        ("pcmfmd --li", "st-keys "),
        ("pcmfmd -c fl", "ight.wav "),
        ("pcmfmd --set=detector.ki", "nd="),
        ("pcmfmd --set detector.kind=t", "rellis "),
        ("pcmfmd --set=detector.kind=t", "rellis "),
        ("pcmfmd --set signal.mod_index=", "auto "),
        ("pcmfmd --set output.file=fl", "ight.wav "),
        ("pcmfmd --set channels.b.pcm.inv", "ert="),
        ("pcmfmd --set channels.b.output.1.format=so", "ft "),
    ],
)
def test_tab_adds(type_in, typed, added):
    assert type_in(typed + TAB) == typed + added


def offered(type_in, typed):
    return set(type_in(typed + INSERT_ALL).removeprefix(typed.rstrip("-")).split())


def test_every_verb_and_each_of_its_flags_is_offered(installed, type_in):
    verbs = {row.split()[0] for row in installed.run("pcmfm", "-h").split("\n\n")[2].splitlines()}
    assert offered(type_in, "pcmfm ") == verbs
    for words in ["pcmfmd", *(f"pcmfm {verb}" for verb in verbs)]:
        rows = installed.run(*words.split(), "-h").split("\n\n")[2].splitlines()
        assert offered(type_in, f"{words} --") == {re.search(r"--\S+", row)[0] for row in rows}


def test_every_key_is_offered(installed, type_in):
    keys = re.findall(r"`(.+?)`", installed.run("pcmfmd", "--list-keys"))
    assert offered(type_in, "pcmfmd --set ") == {f"{key}=" for key in keys}
