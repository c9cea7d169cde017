"""Help, versions and bad flags."""

import pytest
from common import run

COMMANDS = ["pcmfmd", "pcmfm", "pcmfm demod", "pcmfm gen", "pcmfm replay", "pcmfm status"]


@pytest.mark.parametrize("words", COMMANDS)
def test_help_has_an_example_and_version_names_the_back_ends(words):
    assert f"Example:\n  {words} " in run(*words.split(), "--help").stdout.decode()
    assert "back ends: cpu" in run(*words.split(), "--version").stdout.decode()


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("pcmfmd", "--config FILE is missing"),
        ("pcmfmd --config", "--config needs a value"),
        ("pcmfmd a.conf", 'did not expect the argument "a.conf"'),
        ("pcmfm", "Usage"),
        ("pcmfm detect", 'unknown verb "detect"'),
        ("pcmfm decode", "IN is missing"),
        ("pcmfm demod -o out", "IN is missing"),
        ("pcmfm demod in", "--output OUT is missing"),
        ("pcmfm demod in -o out --fast", "unknown flag --fast"),
        ("pcmfm demod in -o out -x", "unknown flag -x"),
        ("pcmfm demod in -o out --bit-rate fast", "--bit-rate: signal.bit_rate"),
        ("pcmfm demod in -o out --report out", "same file"),
        ("pcmfm gen", "either --output or --endpoint"),
        ("pcmfm gen -o out", "needs a length"),
        ("pcmfm gen -o out --bits 8 --seconds 1", "not both"),
        ("pcmfm gen -o out --bits 8 --data pn7", "pn9, pn11"),
        ("pcmfm gen -o out --bits 8 --bit-rate 30M", "half the sample rate"),
        ("pcmfm gen -o out --bits 8 --frequency-offset -30M", "-28000000 to 28000000"),
        ("pcmfm gen -o out --bits 8 --echo 0.5", "expected GAIN,BITS[,DEG[,HZ]]"),
        ("pcmfm gen -o out --bits 8 --echo 0.5,1,0,0,0", "expected GAIN,BITS[,DEG[,HZ]]"),
        ("pcmfm gen -o out --bits 8 --echo 0.5,-1", '--echo: BITS: "-1" is not accepted'),
        ("pcmfm gen -o out --bits 8 --echo 0.5,1,,3", '--echo: DEG: "" is not accepted'),
        ("pcmfm gen -o out --bits 8" + " --echo 0.1,1" * 9, "at most 8"),
        ("pcmfm gen -o out --bits 8 --sample-rate 1M --bit-rate 1k --echo 1,1,0,600k", "500000 Hz"),
        ("pcmfm replay in", "--endpoint ENDPOINT is missing"),
        ("pcmfm status 5557", "tcp://HOST:PORT"),
    ],
)
def test_bad_flags_exit_2_and_write_nothing(tmp_path, words, complaint):
    assert complaint in run(*words.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n", " \r"])
@pytest.mark.parametrize("last", ["  format", "  format =", '  format = "ci16";', "  # a note"])
def test_a_configuration_that_is_cut_short_is_blamed_on_its_last_line(check, last, ending):
    assert "a.conf:2: is cut short" in check("input = {\n" + last + ending, status=2)


def test_printing_to_a_full_disk_fails():
    with open("/dev/full", "wb") as full:
        assert "No space" in run("pcmfmd", "--list-keys", status=1, stdout=full).stderr
