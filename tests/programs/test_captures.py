"""What a capture's name tells, what wins over what, and parts of a capture."""

import pytest
from test_sigmf import demod, write_pair

EXTENSIONS = {
    "cf32": "cf32 fc32 cfile complex",
    "ci16": "cs16 sc16 c16 ci16 complex32s",
    "ci8": "cs8 sc8 c8 ci8 complex16s",
    "cu8": "cu8 complex16u",
}
NAMES = {
    "gqrx_20250314_123456_2250500000_10000000_fc.raw": "format cf32, rate 10000000 Hz, "
    "centre 2250500000 Hz, time 2025-03-14T12:34:56.000000000Z",
    "g001_433.92M_250k.cu8": "format cu8, rate 250000 Hz, centre 433920000 Hz",
    "2.2505GHz 1024ksps.cs8": "format ci8, rate 1024000 Hz, centre 2250500000 Hz",
    "pass_9.6k_2,4Msps_137650kHz.c16": "format ci16, rate 2400000 Hz, centre 137650000 Hz",
    "a.500000sps.437000000Hz.cfile": "format cf32, rate 500000 Hz, centre 437000000 Hz",
    "a-20250314T123456Z_1Msps.cu8": "format cu8, rate 1000000 Hz, "
    "time 2025-03-14T12:34:56.000000000Z",
    "7_2025-03-14_12-34-56.5Z_1Msps.cu8": "format cu8, rate 1000000 Hz, "
    "time 2025-03-14T12:34:56.500000000Z",
    "a_20250314_123456_UTC-1Msps.cu8": "format cu8, rate 1000000 Hz, "
    "time 2025-03-14T12:34:56.000000000Z",
    "a_20250314_123456UTC+2_1Msps.cu8": "format cu8, rate 1000000 Hz",
    "pass_2_4Msps.cu8": "format cu8, rate 4000000 Hz",
    "HackRF-433_920MHz-2_4MSps-2MHz.complex16s": "format ci8, rate 2400000 Hz, centre 433920000 Hz",
} | {
    f"a_1Msps.{extension}": f"format {format}, rate 1000000 Hz"
    for format, extensions in EXTENSIONS.items()
    for extension in extensions.split()
}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_tells_the_same_in_any_letter_case(tmp_path, name):
    for spelt in (name.lower(), name.upper()):
        (tmp_path / spelt).write_bytes(bytes(800))
        assert f"has in its name {NAMES[name]}\n" in demod(tmp_path / spelt).stderr


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("a_2M.cu8", "--sample-rate"),
        ("a_250k_500k.cu8", "--sample-rate"),
        ("x250k.cu8", "--sample-rate"),
        ("b_250k_/a.cu8", "--sample-rate"),
        ("a.cu8_250k.bin", "--format"),
        ("a_250k.sigmf-data", "--format"),
    ],
)
def test_what_a_name_leaves_open_is_asked_for(tmp_path, name, flag):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(bytes(800))
    assert f"give {flag}" in demod(tmp_path / name, status=2).stderr


def test_metadata_wins_over_the_name_and_that_over_the_configuration(tmp_path):
    write_pair(tmp_path, b"", dataset="a_433M_250k.cu8", sample_rate=None)
    (tmp_path / "a_433M_250k.cu8").write_bytes(bytes(800))
    keys = 'format = "cf32"; sample_rate = 3e6; center_frequency = 1e9;'
    (tmp_path / "a.conf").write_text(f"input = {{ {keys} }};")
    done = demod("a", "--config=a.conf", "--set=signal.frequency=1G", cwd=tmp_path)
    assert "a states format ci16, and has in its name rate 250000 Hz\n" in done.stderr
    assert " 80 bits from" in done.stderr


def test_flags_win_over_the_name(tmp_path, capture):
    (tmp_path / "a_250k.cf32").symlink_to(capture.path)
    done = demod(tmp_path / "a_250k.cf32", *capture.flags)
    assert done.stdout == demod(capture.path, *capture.flags).stdout


@pytest.mark.parametrize("is_pipe", [False, True])
@pytest.mark.parametrize(
    ("flags", "first", "end"),
    [
        ("--start=0.05", 50_000, None),
        ("--duration=0.100001", 0, 100_001),
        ("--start=0.000003 --duration=0.1", 3, 100_003),
        ("--start=0.1 --duration=99", 100_000, None),
    ],
)
def test_a_part_is_as_if_it_had_been_cut_out(capture, is_pipe, flags, first, end):
    data = capture.path.read_bytes()
    soft = [*capture.flags, "--set=output.format=soft"]
    done = demod("-" if is_pipe else capture.path, *soft, *flags.split(), input=data)
    assert done.stdout == demod("-", *soft, input=data[4 * first : end and 4 * end]).stdout


def test_a_part_without_samples_is_refused(capture):
    assert "which lasts 0.2 s" in demod(capture.path, *capture.flags, "--start=1", status=2).stderr
    assert "no sample" in demod(capture.path, *capture.flags, "--duration=0", status=2).stderr
    done = demod("-", *capture.flags, "--start=1", input=bytes(400), status=1)
    assert "ends before --start" in done.stderr


def test_a_duration_ends_an_endless_stream(capture):
    assert " from 0.100 s" in demod("/dev/zero", *capture.flags, "--duration=0.1").stderr
