"""SigMF pairs and archives."""

import gzip
import io
import json
import os
import tarfile

import numpy as np
import pytest
from common import as_sets, count_errors, run, unpack
from rig import demodulate, generate

FRAMES = {"sync_pattern": "FE6B2840", "frame_bits": 1000}
AS_FRAMES = ["--set=output.format=frames-json", *(f"--set=pcm.{k}={v}" for k, v in FRAMES.items())]
NOON = np.datetime64("2025-03-14T12:00:00", "ns")


def core(members):
    return {f"core:{key}": value for key, value in members.items()}


def metadata(captures=({"sample_start": 0},), **members):
    members = {"datatype": "ci16_le", "version": "1.2.5", "sample_rate": 1e6} | members
    whole = {"global": core(members), "captures": list(map(core, captures)), "annotations": []}
    return json.dumps(whole, indent=1).encode()


def write_pair(folder, data, *captures, **members):
    (folder / "a.sigmf-data").write_bytes(data)
    (folder / "a.sigmf-meta").write_bytes(metadata(*captures, **members))
    return folder / "a.sigmf-meta"


def tar(members, format=tarfile.PAX_FORMAT):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=format) as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            member.type = tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            archive.addfile(member, io.BytesIO(contents))
    return packed.getvalue()


def demod(path, *flags, **options):
    usual = ["-o", "-", "--bit-rate=100k", "--set=detector.backend=cpu"]
    return run("pcmfm", "demod", path, *usual, *flags, **options)


def demod_and_count(path, *flags):
    done = demod(path, *flags, "--report", path.with_name("r.json"))
    return done, json.loads(path.with_name("r.json").read_text())["input"]


@pytest.fixture(scope="module")
def data(capture):
    return capture.path.read_bytes()


@pytest.fixture(scope="module")
def bits(capture):
    return demodulate(capture)[0]


@pytest.mark.parametrize(
    ("meta", "samples", "given"),
    [
        ("a.sigmf-meta", "a.sigmf-data", "a.sigmf-meta"),
        ("a.sigmf-meta", "a.sigmf-data", "a.sigmf-data"),
        ("a.b.sigmf-meta", "a.b.sigmf-data", "a.b"),
        ("A.SIGMF-META", "A.SIGMF-DATA", "A"),
        ("a.SigMF-Meta", "A.SIGMF-DATA", "a.SigMF-Meta"),
        ("a.SigMF-Meta", "A.SIGMF-DATA", "A.SIGMF-DATA"),
    ],
)
def test_a_pair_is_found_by_any_of_its_names(tmp_path, data, bits, meta, samples, given):
    (tmp_path / meta).write_bytes(b"\xef\xbb\xbf" + metadata().replace(b"\n", b"\r\n"))
    (tmp_path / samples).write_bytes(data)
    assert demod(tmp_path / given).stdout == bits


@pytest.mark.parametrize(
    "datatype",
    [
        f"c{part}_{order}"
        for part in ("f64", "f32", "i32", "u32", "i16", "u16")
        for order in ("le", "be")
    ]
    + ["ci8", "cu8"],
)
def test_every_complex_datatype_is_read_at_its_level(tmp_path, capture, data, datatype):
    kind, width = datatype[1], int(datatype[2:].partition("_")[0])
    parts = np.frombuffer(data, "<i2") / 32768
    if kind != "f":
        parts = np.floor((parts + (kind == "u")) * 2 ** (width - 1))
    stored = parts.astype(f"{'>' if datatype.endswith('be') else '<'}{kind}{width // 8}")
    done, counted = demod_and_count(write_pair(tmp_path, stored.tobytes(), datatype=datatype))
    assert count_errors(capture.sent, unpack(done.stdout)) == 0
    assert counted["level_dbfs"] == pytest.approx(-14, abs=0.1)


def test_a_foreign_dataset_loses_its_headers_and_its_trailer(tmp_path, data, bits):
    (tmp_path / "x.dat").write_bytes(b"abc" + data[:4000] + b"defgh" + data[4000:] + bytes(401))
    captures = [{"sample_start": 0, "header_bytes": 3}, {"sample_start": 1000, "header_bytes": 5}]
    path = write_pair(tmp_path, b"", captures, dataset="x.dat", trailing_bytes=401)
    done = demod(path)
    assert done.stdout == bits and "warning" not in done.stderr


def test_one_of_several_channels_can_be_picked(tmp_path, data, bits):
    samples = np.frombuffer(data, "<u4")
    path = write_pair(tmp_path, np.stack([0 * samples, samples], 1).tobytes(), num_channels=2)
    assert demod(path, "--iq-channel=1").stdout == bits


@pytest.mark.parametrize(
    ("members", "complaint", "flag"),
    [
        ({"sample_rate": None}, "give --sample-rate", "--sample-rate=1M"),
        ({"sample_rate": 0.5}, "give --sample-rate", "--set=input.sample_rate=1M"),
        ({"sample_rate": "n/a"}, "is no number", "--sample-rate=1M"),
        ({"datatype": None}, "give --format", "--format=ci16"),
        ({"datatype": "ri16_le"}, "holds real samples", "--format=ci16"),
        ({"datatype": "ci12_le"}, "does not define", "--format=ci16"),
    ],
)
def test_a_flag_mends_what_the_metadata_lacks(tmp_path, data, bits, members, complaint, flag):
    path = write_pair(tmp_path, data, **members)
    assert complaint in demod(path, status=2).stderr
    assert demod(path, flag).stdout == bits


def test_the_centre_is_that_of_the_part(tmp_path, capture, data):
    captures = [{"sample_start": 0, "frequency": 1e9}, {"sample_start": 1000, "frequency": 2e9}]
    path = write_pair(tmp_path, bytes(4000) + data, captures, sample_rate=1_000_000.25)
    assert "retuned from 1000000000 to 2000000000 Hz" in demod(path).stderr
    done = demod(path, "--start=0.001", "--set=signal.frequency=2G")
    assert count_errors(capture.sent, unpack(done.stdout)) == 0
    assert "rate 1000000.25 Hz, centre 2000000000 Hz" in done.stderr
    assert "retuned" not in done.stderr


def write_retuned(folder, capture):
    """The signal is at 1 GHz. The radio is a quarter of the rate above that for the middle half."""
    samples = np.fromfile(capture.path, "c8")
    first, end = len(samples) // 4, 3 * len(samples) // 4
    samples[first:end] *= np.resize(np.array([1, -1j, -1, 1j], "c8"), end - first)
    tunings = {0: 1e9, first: 1e9 + capture.sample_rate / 4, end: 1e9}
    captures = [{"sample_start": start, "frequency": hz} for start, hz in tunings.items()]
    members = {"datatype": "cf32_le", "sample_rate": capture.sample_rate}
    return write_pair(folder, samples.tobytes(), captures, **members)


@pytest.mark.parametrize(
    ("keys", "first_bit"),
    [
        ("signal.frequency=1G", 0),
        ("signal.frequency=1G", 8000),
        ("signal.frequency=5G input.center_frequency=5G", 0),
        ("signal.frequency=5G input.center_frequency=5G", 8000),
        ("signal.frequency=1G input.center_frequency=1000.25M", 8000),
    ],
)
def test_a_retuning_is_followed(tmp_path, backend, keys, first_bit):
    capture = generate(tmp_path, format="cf32")
    flags = [*as_sets([*keys.split(), f"detector.backend={backend}"]), f"--start={first_bit / 1e5}"]
    done = demod(write_retuned(tmp_path, capture), *flags)
    assert count_errors(capture.sent[first_bit:], unpack(done.stdout)) < 10


def test_a_retuning_is_followed_in_a_file_long_enough_for_chunks(tmp_path):
    capture = generate(tmp_path, 1_100_000, "cf32", 4e5)
    done = demod(write_retuned(tmp_path, capture), "--set=signal.frequency=1G")
    assert count_errors(capture.sent, unpack(done.stdout)) < 10


@pytest.mark.parametrize("start_s", [0, 0.06])
def test_scan_keeps_to_one_tuning(tmp_path, start_s):
    path = write_retuned(tmp_path, generate(tmp_path, format="cf32"))
    listed = json.loads(run("pcmfm", "scan", path, "--json", "--start", start_s).stdout)["signals"]
    assert [signal["frequency_hz"] for signal in listed] == [pytest.approx(1e9, abs=2000)]


def test_a_retuning_is_followed_on_a_pipe(tmp_path, spawn):
    capture = generate(tmp_path, format="cf32")
    path = write_retuned(tmp_path, capture)
    samples = path.with_suffix(".sigmf-data").rename(tmp_path / "samples")
    os.mkfifo(path.with_suffix(".sigmf-data"))
    spawn(["cp", samples, path.with_suffix(".sigmf-data")])
    assert count_errors(capture.sent, unpack(demod(path, "--set=signal.frequency=1G").stdout)) < 10


@pytest.mark.parametrize(
    ("first_start", "index", "lost"),
    [(10**6, 10**6 + 500, 0), (0, 10**6 + 500, 0), (0, 500, 0), (10**6, 10**6 + 570, 70)],
)
def test_an_offset_is_no_loss(tmp_path, first_start, index, lost):
    captures = [
        {"sample_start": first_start},
        {"sample_start": first_start + 500, "global_index": index},
    ]
    done, counted = demod_and_count(write_pair(tmp_path, bytes(4000), captures, offset=10**6))
    assert counted["lost_in_transit_samples"] == lost and "step back" not in done.stderr


@pytest.mark.parametrize("time", ["2016-12-31T23:59:60.95Z", "2017-01-01T00:59:60.95+01:00"])
def test_the_times_after_a_leap_second_are_true(tmp_path, time):
    data = generate(tmp_path, **FRAMES).path.read_bytes()
    path = write_pair(tmp_path, data, [{"sample_start": 0, "datetime": time}])
    last = json.loads(demod(path, *AS_FRAMES).stdout.splitlines()[-1])
    assert last["time"].startswith("2017-01-01T00:00:00.1")


def test_an_optional_extension_is_passed_over(tmp_path, data, bits):
    extensions = [{"name": "antenna", "version": "1.0.0", "optional": True}]
    assert demod(write_pair(tmp_path, data, extensions=extensions)).stdout == bits


def test_the_format_flag_agrees_with_either_byte_order(tmp_path, data, bits):
    path = write_pair(tmp_path, np.frombuffer(data, "<i2").byteswap().tobytes(), datatype="ci16_be")
    done = demod(path, "--format=ci16")
    assert np.array_equal(unpack(done.stdout), unpack(bits)) and "warning" not in done.stderr


@pytest.mark.parametrize("bits_sent", [20_000, 1_200_000], ids=["short", "long enough for chunks"])
def test_lost_samples_keep_the_count_of_bits(tmp_path, bits_sent):
    capture = generate(tmp_path, bits_sent, "ci8", 3e5)
    data = capture.path.read_bytes()
    captures = [
        {"sample_start": 0, "global_index": 10**18 + 1},
        {"sample_start": 15_000, "global_index": 10**18 + 18_001},
        {"sample_start": 20_000},
    ]
    kept = data[:30_000] + data[36_000:]
    done, counted = demod_and_count(
        write_pair(tmp_path, kept, captures, datatype="ci8", sample_rate=3e5)
    )
    wrong = np.flatnonzero(unpack(done.stdout)[: bits_sent - 16] != capture.sent[:-16])
    assert (wrong.min(), wrong.max()) == pytest.approx((5000, 6000), abs=20)
    assert (counted["samples"], counted["lost_in_transit_samples"]) == (len(kept) // 2, 3000)


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    """A frame every 10 ms. The 60th ms on are lost for 20 ms, and at 140 ms the clock steps 1 s."""
    folder = tmp_path_factory.mktemp("dated")
    data = generate(folder, **FRAMES).path.read_bytes()
    captures = [
        {"sample_start": 0, "global_index": 7, "datetime": "2025-03-14T12:00:00Z"},
        {"sample_start": 60_000, "global_index": 80_007},
        {"sample_start": 120_000, "datetime": "2025-03-14T12:00:01.140000123Z"},
    ]
    return write_pair(folder, data[:240_000] + data[320_000:], captures)


def times_less_counts_ns(path, *flags):
    """For each frame: its time from noon, less that of its first_sample from the first."""
    frames = map(json.loads, demod(path, *AS_FRAMES, *flags).stdout.splitlines())
    return {
        round(frame["first_sample"], -4): int(np.datetime64(frame["time"][:-1]) - NOON)
        - 1000 * frame["first_sample"]
        for frame in frames
    }


@pytest.mark.parametrize(("start_ms", "first_ms"), [(0, 0), (30, 30), (70, 80), (150, 150)])
def test_each_segment_is_dated_whatever_the_start(dated, start_ms, first_ms):
    found = times_less_counts_ns(dated, f"--start={start_ms / 1000}")
    assert max(found) >= 1000 * (180 - first_ms) and min(found) <= 10_000
    step_sample = 1000 * (140 - first_ms)
    found.pop(step_sample, None)  # that frame may begin on either side of the step
    for sample, ahead_ns in found.items():
        assert ahead_ns == first_ms * 10**6 + (1_000_000_123 if sample > step_sample else 0)


def test_a_configured_time_wins_and_is_that_of_the_whole_capture(dated):
    flags = ["--set=input.start_time=2025-03-14T12:00:05Z", "--start=0.1"]
    assert set(times_less_counts_ns(dated, *flags).values()) == {5_100_000_000}


def test_a_duration_counts_lost_samples(dated):
    counted = demod_and_count(dated, "--start=0.05", "--duration=0.04")[1]
    assert (counted["samples"], counted["lost_in_transit_samples"]) == (20_000, 20_000)


def test_many_captures_that_outlast_their_data_are_read(tmp_path, data, bits):
    captures = [
        {"sample_start": 30 * n, "datetime": f"2025-03-14T12:00:00.{30_001 * n:09}Z"}
        for n in range(10_000)
    ]
    done = demod(write_pair(tmp_path, data, captures))
    assert done.stdout == bits and "before the last of its captures" in done.stderr


@pytest.mark.parametrize(
    ("second", "warning"),
    [({"datetime": "yesterday"}, "1 core:datetime"), ({"global_index": 3}, "step back")],
)
def test_what_cannot_be_used_is_warned_of(tmp_path, data, bits, second, warning):
    done = demod(write_pair(tmp_path, data, [{"sample_start": 0}, {"sample_start": 9} | second]))
    assert done.stdout == bits and warning in done.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"", "a.sigmf-meta is empty"),
        (metadata()[:40], "a.sigmf-meta:3: is not JSON"),
        (b"[]", 'no "global"'),
        (metadata().ljust((16 << 20) + 1), "at most 16 MiB"),
        (metadata([{"frequency": "high"}]), "core:frequency is not a number"),
        (metadata(extensions=[{"name": "x", "optional": False}]), 'requires the extension "x"'),
        (metadata(extensions={"x": "optional", "y": "v1.0.0"}), 'requires the extension "y"'),
        (metadata(dataset="../x"), "in the same folder"),
        (metadata(dataset="x.dat"), "there is no x.dat"),
        (metadata(trailing_bytes=401), "holds no samples"),
        (metadata([{"sample_start": 5}, {"sample_start": 4}]), "captures[1]: core:sample_start"),
        (metadata([{}, {"global_index": 2**62}]), "more than 2^53"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_metadata_is_refused_with_its_cause(tmp_path, text, complaint):
    write_pair(tmp_path, bytes(400)).write_bytes(text)
    assert complaint in demod("a", cwd=tmp_path, status=1).stderr


@pytest.mark.parametrize("output", ["a.sigmf-data", "a.sigmf-meta"])
def test_neither_file_of_a_pair_is_overwritten(tmp_path, output):
    write_pair(tmp_path, bytes(400))
    before = (tmp_path / output).read_bytes()
    assert "also an input" in demod("a", "-o", output, cwd=tmp_path, status=2).stderr
    assert (tmp_path / output).read_bytes() == before


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("order", [1, -1])
def test_an_archive_is_read_in_place(tmp_path, data, bits, format, order):
    folder = "Überflug " + 120 * "x" + "/"
    members = [
        (folder, b""),
        (folder + "._a.sigmf-meta", b"\0\5\26\7"),
        (folder + "a.sigmf-meta", metadata()),
        (folder + "a.SIGMF-DATA", data),
        ("notes.txt", bytes(4000)),
    ]
    (tmp_path / "b.SigMF").write_bytes(tar(dict(members[::order]), format))
    done = demod(tmp_path / "b")
    assert done.stdout == bits and "warning" not in done.stderr


def test_an_archive_that_was_cut_short_gives_what_it_has(tmp_path, data):
    whole = tar({"a.sigmf-meta": metadata(), "a.sigmf-data": data})
    (tmp_path / "a.sigmf").write_bytes(whole[: whole.index(data) + 400_000])
    done, counted = demod_and_count(tmp_path / "a.sigmf")
    assert counted["samples"] == 100_000 and "cut short" in done.stderr


PAIR = {"a.sigmf-meta": metadata(), "a.sigmf-data": bytes(400)}


@pytest.mark.parametrize(
    ("name", "contents", "complaint"),
    [
        ("a.sigmf", tar(PAIR | {"b.sigmf-meta": metadata()}), "several recordings"),
        ("a.sigmf", tar({"a.sigmf-meta": metadata()}), "lacks its samples"),
        ("a.sigmf", tar({"a.sigmf-data": bytes(400)}), "no .sigmf-meta"),
        ("a.sigmf", 1000 * b"text", "not a readable tar archive"),
        ("a.sigmf", gzip.compress(tar(PAIR)), "with gunzip"),
        ("a.sigmf.gz", gzip.compress(tar(PAIR)), "with gunzip"),
        ("-", tar(PAIR), "an archive on a pipe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_cannot_be_used_says_why(tmp_path, name, contents, complaint):
    (tmp_path / name).write_bytes(contents)
    assert complaint in demod(name, cwd=tmp_path, input=contents, status=1).stderr
