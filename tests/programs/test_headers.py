"""ZIQ, SDRangel's, Midas BLUE and File Meta Sink files, and those that cannot be read."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pytest
from common import count_errors, run, unpack
from headers import blue, blue_keyword, meta_header, sdriq, ziq
from rig import demodulate, generate
from tags import double, symbol
from test_sigmf import demod, demod_and_count, write_pair

NOON_S = 1_741_953_600
NOON = "time 2025-03-14T12:00:00."
SEGMENT = 50_000  # samples, and microseconds


@pytest.fixture(scope="module")
def parts(capture):
    return np.fromfile(capture.path, "<i2")


@pytest.fixture(scope="module")
def bits(capture):
    return demodulate(capture)[0]


@pytest.fixture
def save(tmp_path):
    def write(contents, name="a"):
        (tmp_path / name).write_bytes(contents)
        return tmp_path / name

    return write


def stored(parts, dtype, full_scale):
    return (parts * (full_scale / 32768)).astype(dtype).tobytes()


FILES = {
    "ziq 8": lambda parts: ziq(stored(parts, "i1", 128), 8),
    "ziq 16": lambda parts: ziq(parts.tobytes(), note=b'{"a": 1}' + 999 * b" "),
    "ziq 32": lambda parts: ziq(stored(parts, "<f4", 1), 32, b"odd"),
    "sdriq 16": lambda parts: sdriq(parts.tobytes()),
    "sdriq 24": lambda parts: sdriq(stored(parts, "<i4", 2**23), 24),
    "blue CB": lambda parts: blue(stored(parts, "i1", 128), b"CB", ">>"),
    "blue CO": lambda parts: blue(stored(parts + 32768.0, "u1", 128), b"CO"),
    "blue CI": lambda parts: blue(stored(parts, ">i2", 2**15), b"CI", ">>", start=1027),
    "blue CL": lambda parts: blue(stored(parts, "<i4", 2**31), b"CL", "><"),
    "blue CX": lambda parts: blue(stored(parts, ">i8", 2**31), b"CX", "<>"),
    "blue CF": lambda parts: blue(stored(parts, "<f4", 1), b"CF", extension=4000 * b"\1"),
    "blue CD": lambda parts: blue(stored(parts, "<f8", 1), b"CD", size=0),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_header_is_followed_whatever_the_name_or_the_flag(save, capture, parts, kind, is_pipe):
    path = save(FILES[kind](parts), "a_250k.cu8")
    report = path.with_name("r.json")
    source = ["-", "--format=ci16"] if is_pipe else [path]
    done = demod(*source, "--report", report, input=path.read_bytes())
    counted = json.loads(report.read_text())["input"]
    assert count_errors(capture.sent, unpack(done.stdout)) == 0
    assert counted["samples"] == capture.samples
    assert counted["level_dbfs"] == pytest.approx(-14, abs=0.3)
    assert "rate 1000000 Hz" in done.stderr


@pytest.mark.parametrize(
    ("contents", "facts"),
    [
        (sdriq(bytes(400), 16, NOON_S, 5 * 10**9), f"centre 5000000000 Hz, {NOON}000000000Z"),
        (sdriq(bytes(400), 16, 1000 * NOON_S + 250), f"Hz, {NOON}250000000Z"),
        (sdriq(bytes(400)), "rate 1000000 Hz\n"),
        (
            blue(
                bytes(400), keywords=b"A=1\0TC_PREC=7e-9", timecode=NOON_S + 631152000, xstart=0.5
            ),
            f"{NOON}500000007Z",
        ),
        (blue(bytes(400), timecode=43200), "rate 1000000 Hz\n"),
        (
            blue(
                bytes(400),
                orders=">>",
                extension=blue_keyword(b"GAIN", 3, ">") + blue_keyword(b"RF_FREQ", 2.25e9, ">"),
            ),
            "centre 2250000000 Hz\n",
        ),
        (meta_header(400, 5 * 10**9) + bytes(400), "rate 1000000 Hz\n"),
        (meta_header(400, 1136073660 * 10**9) + bytes(400), "rate 1000000 Hz\n"),  # no GPS fix
        (
            meta_header(400, NOON_S * 10**9 + 9, {"a": symbol(900 * "b"), "rx_freq": double(1e8)})
            + bytes(400),
            f"centre 100000000 Hz, {NOON}000000009Z",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_gives_the_centre_and_the_time_that_it_has(save, contents, facts):
    assert facts in demod(save(contents)).stderr


@pytest.mark.parametrize("size", [4000, 10**7])
def test_a_blue_file_with_a_wrong_length_is_read_to_its_end(save, capture, parts, size):
    done, counted = demod_and_count(save(blue(parts.tobytes(), size=size)))
    assert counted["samples"] >= capture.samples and "wrong length" in done.stderr


def segments(data, times_us, sample_bytes=4, **more):
    """Each one's header and its samples."""
    step = SEGMENT * sample_bytes
    bodies = [data[at : at + step] for at in range(0, len(data), step)]
    return [
        (meta_header(len(body), 1000 * time_us, **more), body)
        for time_us, body in zip(times_us, bodies, strict=True)
    ]


def inline(pairs):
    return b"".join(header + body for header, body in pairs)


STEADY = range(0, 4 * SEGMENT, SEGMENT)


@pytest.mark.parametrize(
    ("part", "full_scale"), [("i1", 128), ("i2", 2**15), ("i4", 2**31), ("f4", 1), ("f8", 1)]
)
def test_a_file_meta_sink_is_read_in_every_type(save, capture, parts, part, full_scale):
    pairs = segments(stored(parts, part, full_scale), STEADY, 2 * int(part[1]), part=part)
    done, counted = demod_and_count(save(inline(pairs)))
    assert count_errors(capture.sent, unpack(done.stdout)) == 0
    assert counted["samples"] == capture.samples


@pytest.mark.parametrize("given", ["a.dat", "a.dat.hdr"])
def test_detached_headers_are_found_by_either_name(save, parts, bits, given):
    path = save(parts.tobytes(), "a.dat")
    pairs = segments(parts.tobytes(), STEADY, cell=b"\x07")
    save(b"".join(header for header, _ in pairs), "a.dat.hdr")
    assert demod(path.with_name(given)).stdout == bits
    for output in ("a.dat", "a.dat.hdr"):
        done = demod(given, "-o", output, "--force", cwd=path.parent, status=2)
        assert "also an input" in done.stderr


@pytest.mark.parametrize("ending", ["killed", "empty segment", "cut header"])
def test_a_file_meta_sink_that_ended_badly_gives_all_that_it_has(save, parts, bits, ending):
    pairs = segments(parts.tobytes(), STEADY)
    if ending == "killed":
        pairs[-1] = (meta_header(0, 1000 * STEADY[-1]), pairs[-1][1])
    else:
        pairs.append((meta_header(0)[: 70 if ending == "cut header" else None], b""))
    assert demod(save(inline(pairs))).stdout == bits


@pytest.mark.parametrize(
    ("times_us", "lost"),
    [
        ([7, 50_007, 103_007, 153_007], 3000),
        ([0, 50_000, 50_000, 100_000], 0),
        ([7, 7, 50_007, 150_407], 400),
        ([900, 50_000, 100_800, 150_300], 0),
        ([7, 50_017, 100_027, 150_037], 0),
        ([7, 50_007, NOON_S * 10**6, NOON_S * 10**6 + 50_000], 0),
    ],
    ids=["overflow", "another tag", "both", "jitter", "drift", "clock set"],
)
def test_only_a_radios_jump_in_time_is_a_loss(save, parts, times_us, lost):
    counted = demod_and_count(save(inline(segments(parts.tobytes(), times_us))))[1]
    assert counted["lost_in_transit_samples"] == lost


def test_a_relative_rate_shows_in_the_times_alone(save, parts, bits):
    assert demod(save(inline(segments(parts.tobytes(), STEADY, rate_hz=4e6)))).stdout == bits


def test_a_flag_mends_what_a_file_meta_sink_was_told(save, parts, bits):
    path = save(inline(segments(parts.tobytes(), 4 * [0], is_complex=False)))
    assert "holds real samples" in demod(path, status=2).stderr
    assert demod(path, "--format=ci16").stdout == bits
    path = save(meta_header(400) + bytes(400) + meta_header(400, rate_hz=2e6) + bytes(400))
    assert "changes its sample rate from 1000000 to 2000000" in demod(path, status=2).stderr
    assert demod_and_count(path, "--sample-rate=1M")[1]["samples"] == 200


@pytest.mark.parametrize(
    ("name", "contents", "complaint"),
    [
        ("a", ziq(bytes(400), 12), "12-bit samples"),
        ("a", ziq(b"")[:20], "breaks off within its ZIQ header"),
        ("a", ziq(b"", note=bytes(400)), "holds no samples"),
        ("a.SDRIQ", b"\1" + sdriq(bytes(400))[1:], "CRC is wrong"),
        ("a", blue(bytes(400), b"SF"), "has the format SF"),
        ("a", blue(bytes(400), type=2000), "expected type 1000"),
        ("a", blue(bytes(400), xunits=3), "in seconds"),
        ("a", blue(b"", detached=1), "only a header"),
        ("a", blue(bytes(400), size=float("nan")), "cannot be"),
        ("a", meta_header(400) + bytes(4000), "damaged header at byte 550"),
        ("-", meta_header(400) + bytes(400), "on a pipe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_header_that_cannot_be_followed_says_why(save, name, contents, complaint):
    folder = save(contents, name).parent
    assert complaint in demod(name, cwd=folder, input=contents, status=1).stderr


def zipped():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.cs16", bytes(400))
    return packed.getvalue()


def npy():
    packed = io.BytesIO()
    np.save(packed, np.zeros(100, "c8"))
    return packed.getvalue()


UNREADABLE = {
    "a compressed ZIQ file": ziq(b"\x28\xb5\x2f\xfd", is_compressed=True),
    "a ZIQ2 file": b"ZIQ2\x1a\xcf\xfc\x1d",
    "an Ogg file": b"OggS\0\2",
    "a FLAC file": b"fLaC\0\0\0\x22",
    "MP3 or other audio": b"ID3\4\0\0\0\0\1\x7f",
    "an MP3 file": b"\xff\xfb\x90\x00" + bytes(32) + b"Info",
    "an MP4 file": b"\0\0\0\x20ftypM4A ",
    "compressed by gzip": gzip.compress(bytes(400)),
    "compressed by xz": lzma.compress(bytes(400)),
    "compressed by bzip2": bz2.compress(bytes(400)),
    "compressed by zip": zipped(),
    "compressed by Zstandard": b"\x28\xb5\x2f\xfd",
    "compressed by LZ4": b"\x04\x22\x4d\x18\x64\x40\xa7",
    "compressed by 7-Zip": b"7z\xbc\xaf\x27\x1c\0\4",
    "compressed by RAR": b"Rar!\x1a\7\1\0",
    "a Chapter 10 recording": bytes.fromhex("25EB0100240000000C000000030000118096980000007193"),
    "an HDF5 file": b"\x89HDF\r\n\x1a\n",
    "a MATLAB MAT file": b"MATLAB 5.0 MAT-file",
    "a NumPy file": npy(),
    "a pcap file": b"\xd4\xc3\xb2\xa1\2\0\4\0",
    "a SigMF collection": b'\xef\xbb\xbf{\r\n "collection": {"core:streams": [{"name": "a"}]}}',
    "JSON text": b'[{"global": 1}]',
    "text": 20 * "0.125,-0.634 # µV, in order\n".encode(),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_what_cannot_be_read_is_refused_by_its_name(save, kind):
    contents = UNREADABLE[kind].ljust(400, b"\0")
    path = save(contents, "a_1Msps.cs16")
    assert f" is {kind}" in demod(path, status=1).stderr
    flags = ["--format=cu8", "--sample-rate=1M"]
    assert f" is {kind}" in run("pcmfm", "scan", "-", *flags, input=contents, status=1).stderr


def test_metadata_must_pass_over_a_foreign_header(tmp_path):
    assert "is a NumPy file" in demod(write_pair(tmp_path, npy()), status=1).stderr
    path = write_pair(tmp_path, npy(), [{"sample_start": 0, "header_bytes": 128}])
    assert demod_and_count(path)[1]["samples"] == 200


@pytest.mark.parametrize(
    "start",
    [
        b"\x1f\x8b\x08\xff",
        b"\x25\xeb",
        b"ID3\x05",
        b"BZh9",
        b'{"{"',
        b"ZIQ_\2",
        b"\xff\xfb",
        # libarchive would take these for compressed files.
        b"\x1f\x8b\x08\x00\x11\x22\x33\x44\x55\x66",
        b"PK00",
        b"\x50\x2a\x4d\x18",
        b"\x1f\x9d\x90",
        b"\x5d\0\0\x80\0",
        b"MZ",
    ],
)
def test_samples_may_begin_as_a_signature_does(save, capture, parts, start):
    done = demod(save(start + parts.tobytes()[len(start) :]), *capture.flags)
    assert count_errors(capture.sent, unpack(done.stdout)) == 0


@pytest.mark.parametrize("mean", [(48, 70), (10, 70)])
@pytest.mark.parametrize("noise", [0.3, 4])
def test_slow_samples_are_not_taken_for_text(save, mean, noise):
    samples = np.random.default_rng(1).normal(mean, noise, (200, 2)).round().astype("i1")
    assert demod_and_count(save(samples.tobytes(), "a_1Msps.cs8"))[1]["samples"] == 200


def test_a_retuning_between_segments_is_followed(tmp_path, save):
    capture = generate(tmp_path, format="cf32")
    samples = np.fromfile(capture.path, "c8")
    moved = samples[SEGMENT:] * np.exp(-0.6j * np.pi * np.arange(len(samples) - SEGMENT))
    bodies = {1e8: samples[:SEGMENT].tobytes(), 1.003e8: moved.astype("c8").tobytes()}
    pairs = [
        (meta_header(len(body), 0, {"rx_freq": double(center_hz)}, "f4"), body)
        for center_hz, body in bodies.items()
    ]
    done = demod(save(inline(pairs)), "--set=signal.frequency=100M")
    assert count_errors(capture.sent, unpack(done.stdout)) < 10
