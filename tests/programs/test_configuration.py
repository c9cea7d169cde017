"""Reading, refusing and printing the configuration."""

import pytest
from common import ROOT, run

GOOD = """\
input = { endpoint = "tcp://127.0.0.1:5555";
          format = "ci16";
          sample_rate = 56e6; };
signal = { bit_rate = 2e6; };
output = { endpoint = "tcp://127.0.0.1:5556"; };
status = { endpoint = "tcp://127.0.0.1:5557"; };
"""


def test_check_fills_in_defaults_and_prints_a_configuration(check):
    awkward = ['status.endpoint=ipc://a "b"\\c\td', "input.center_frequency=2250.5M"]
    printed = check(GOOD, *awkward, "signal.frequency=2251000000.1")
    assert "buffer_ms = 500;" in printed
    assert "search_range = 1000000;" in printed
    assert "frequency_offset = 500000.0999" in printed
    assert check(printed) == printed


def test_either_key_for_the_carrier_as_a_flag_overrides_the_file(check):
    both = check(GOOD, "input.center_frequency=2250M", "signal.frequency=2251M")
    assert "frequency_offset = -3000000;" in check(both, "signal.frequency=2247M")
    assert "frequency_offset = 5000;" in check(both, "signal.frequency_offset=5k")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_syntax_error_quotes_the_line_as_written(check, line_end):
    line = "output = { endpoint = tcp:5556; };"
    text = GOOD.replace(GOOD.splitlines()[4], line).replace("\n", line_end)
    assert f"a.conf:5: syntax error at '{line}'" in check(text, status=2)


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.conf")), ids=lambda path: path.name)
def test_examples_load_and_stay_on_loopback(check, path):
    endpoints = [line for line in check(path.read_text()).splitlines() if "endpoint" in line]
    assert len(endpoints) >= 3
    assert all("p://127.0.0.1:" in line or "none" in line for line in endpoints)


def test_the_manual_has_the_current_keys():
    table = run("pcmfmd", "--list-keys").stdout.decode()
    assert "`signal.bit_rate`" in table
    assert table in (ROOT / "docs/configuration.md").read_text()


@pytest.mark.parametrize(
    "text",
    [
        *(GOOD.replace("56e6", rate) for rate in ("56000000", "56000000L", "56.0e6", '"56M"')),
        GOOD.replace("2e6", '"2000k"'),
        GOOD.replace("ci16", "CI16").replace("tcp:", "TCP:"),
        GOOD.replace(" = ", ": "),
        GOOD.replace(" ", "\u00a0"),
        "\ufeff" + GOOD.replace("\n", " # a = 1\r\n"),
        GOOD.replace("\n", ' // "\r'),
        GOOD + '/* x = 1; " */ # no end of line',
    ],
    ids=range(11),
)
def test_other_spellings_mean_the_same(check, text):
    assert check(text) == check(GOOD)


def test_an_integer_past_32_bits_does_not_wrap(check):
    printed = check(GOOD.replace("56e6;", "56e6; center_frequency = 2250500000;"))
    assert "center_frequency = 2250500000.0;" in printed


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("ci16", "ci12", ["a.conf:2: input.format", "ci12", "ci16, cf32, ci8, cu8"]),
        ("format", "fromat", ["a.conf:2: input.fromat", "unknown", "input.format"]),
        ("signal", "singal", ["a.conf:4: singal.bit_rate", "signal.bit_rate"]),
        ("signal = {", "bit_rate = 1; signal = {", ["a.conf:4: bit_rate", "signal.bit_rate"]),
        ("signal = {", "fec = {}; signal = {", ["a.conf:4: fec", "unknown"]),
        ("bit_rate = 2e6;", "", ["a.conf:4: signal.bit_rate", "missing", "50 to 100e6"]),
        ("output = {", "# {", ["a.conf: output.endpoint", "missing", "tcp://HOST:PORT"]),
        ("{ bit_rate = 2e6; }", "2e6", ["a.conf:4: signal", "expected a group"]),
        ("2e6", "[2]", ["a.conf:4: signal.bit_rate", "list"]),
        ("2e6", "4296967296", ["a.conf:4: signal.bit_rate", "50 to 100e6"]),  # 2^32 + 2e6
        ("2e6", "true", ["a.conf:4: signal.bit_rate", "50 to 100e6"]),
        ("2e6", "30e6", ["a.conf:4: signal.bit_rate", "2.5 to 100000 samples a bit"]),
        ("2e6", "2 000 000", ["a.conf:4: syntax error"]),
        ("2e6;", "2e6; bit_rate = 1e6;", ["a.conf:4: duplicate", "bit_rate"]),
        (
            "2e6;",
            "2e6; frequency_offset = 29e6;",
            ["a.conf:4: signal.frequency_offset", "28000000"],
        ),
        (":5556", "", ["a.conf:5: output.endpoint", "tcp://HOST:PORT"]),
        ("5557", "5556", ["a.conf:6: status.endpoint", "clashes with output.endpoint"]),
        ('"ci16"', '"ci16', ["a.conf:2:", "not closed"]),
        ("status", "/* status", ["a.conf:6:", "never closed"]),
        ("status", '@include "b.conf"\nstatus', ["a.conf:6:", "@include"]),
    ],
)
def test_a_fault_in_the_file_is_named_with_its_line(check, old, new, complaint):
    message = check(GOOD.replace(old, new), status=2)
    assert all(words in message for words in complaint), message


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("signal.bit_rate", "KEY=VALUE"),
        ("signal.bitrate=1M", "signal.bit_rate"),
        ("signal.bit_rate=nan", "50 to 100e6"),
        ("signal.mod_index=11", "0.3 to 10, or auto"),
        ("signal.search_range=5G", "0 to 1000000000 Hz"),
        ("signal.frequency=2250M", "needs input.center_frequency"),
        ("input.center_frequency=2200M signal.frequency=2250M", "2172000000 to 2228000000 Hz"),
        ("input.center_frequency=1G signal.frequency=1G signal.frequency_offset=5", "contradicts"),
        ("detector.window=8", "auto, 1, 3, 5, 7, 9 or 11"),
        ("detector.device=0.5", "whole number"),
        ("input.swap_iq=2", "true or false"),
        ("input.sample_rate=10G input.buffer_ms=600000", "memory"),
        ("input.endpoint=tcp://*:5555", "cannot connect"),
        ("output.endpoint=tcp://localhost:5556", "cannot bind"),
        ("output.endpoint=tcp://*:5555", "clashes with input.endpoint"),
    ],
)
def test_a_fault_in_an_override_is_named(check, settings, complaint):
    message = check(GOOD, *settings.split(), status=2)
    assert f"--set: {settings.split()[-1].partition('=')[0]}: " in message
    assert complaint in message


def test_what_is_not_a_configuration_is_refused(check, tmp_path):
    assert "UTF-16" in check(GOOD.encode("utf-16"), status=2)
    assert "too long" in check(" " * 2**20, status=2)
    assert "directory" in run("pcmfmd", "--config", tmp_path, status=2).stderr
    assert "No such file" in run("pcmfmd", "--config", tmp_path / "none", status=2).stderr


def test_a_value_cannot_forge_a_line_of_the_log(check):
    message = check(GOOD, "input.format=x\npcmfmd: ready\x1b[2J", status=2)
    assert message.count("\n") == 1 and "\x1b" not in message
