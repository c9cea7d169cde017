"""WAV files, built here byte by byte."""

import json
import struct

import numpy as np
import pytest
from common import count_errors, run, unpack

INTEGER, FLOAT, MU_LAW = 1, 3, 7
ENCODINGS = {
    "u8": (INTEGER, 8, lambda parts: (parts // 256 + 128).astype("u1")),
    "s16": (INTEGER, 16, lambda parts: parts),
    "s24": (INTEGER, 24, lambda parts: (parts.astype("<i4") << 8).view("u1").reshape(-1, 4)[:, :3]),
    "s32": (INTEGER, 32, lambda parts: parts.astype("<i4") << 16),
    "f32": (FLOAT, 32, lambda parts: (parts / 32768).astype("<f4")),
}


def chunk(name, body, size=None):
    return name + struct.pack("<I", len(body) if size is None else size) + body


def wav(data, tag=INTEGER, bits=16, channels=2, rate=1_000_000, size=None, after=b""):
    frame = channels * bits // 8
    fmt = chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, rate, rate * frame, frame, bits))
    body = b"WAVE" + fmt + chunk(b"auxi", bytes(164)) + chunk(b"data", data, size) + after
    return chunk(b"RIFF", body, size)


@pytest.fixture
def demod(tmp_path):
    def run_demod(contents, *flags, name="a.wav", **options):
        (tmp_path / "a.wav").write_bytes(contents)
        usual = ["-o", "-", "--bit-rate=100k", "--report=a.json", "--set=detector.backend=cpu"]
        return run("pcmfm", "demod", name, *usual, *flags, cwd=tmp_path, **options)

    return run_demod


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_wav_file_brings_its_format_and_rate(tmp_path, demod, capture, encoding):
    tag, bits, encode = ENCODINGS[encoding]
    data = encode(np.fromfile(capture.path, "<i2")).tobytes()
    done = demod(wav(data, tag, bits, after=chunk(b"JUNK", bytes(400))))
    counted = json.loads((tmp_path / "a.json").read_text())["input"]
    assert count_errors(capture.sent, unpack(done.stdout)) == 0
    assert counted["samples"] == capture.samples
    assert counted["level_dbfs"] == pytest.approx(-14, abs=0.2)
    assert "warning" not in done.stderr


@pytest.mark.parametrize("encoding", ["u8", "s16", "s24"])
@pytest.mark.parametrize("size", [0, 120_000])
def test_a_length_left_at_zero_or_out_of_date_is_taken_from_the_file(
    demod, capture, encoding, size
):
    tag, bits, encode = ENCODINGS[encoding]
    data = encode(np.fromfile(capture.path, "<i2")).tobytes()
    done = demod(wav(data, tag, bits, size=size))
    assert done.stdout == demod(wav(data, tag, bits)).stdout
    assert f"reading all {capture.samples} samples" in done.stderr


def test_the_sample_rate_flag_wins_over_the_header(demod, capture):
    done = demod(wav(capture.path.read_bytes(), rate=48_000), "--sample-rate=1M")
    assert count_errors(capture.sent, unpack(done.stdout)) == 0


def test_on_standard_input_a_file_works_and_a_pipe_is_refused(tmp_path, demod, capture):
    contents = wav(capture.path.read_bytes())
    refused = demod(contents, *capture.flags, name="-", input=contents[:4000], status=1)
    assert "is a WAV stream" in refused.stderr
    with open(tmp_path / "a.wav", "rb") as file:
        assert count_errors(capture.sent, unpack(demod(contents, name="-", stdin=file).stdout)) == 0


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (wav(bytes(400), channels=1), "1 channel"),
        (wav(bytes(400), MU_LAW, 8), "compressed"),
        (wav(b""), "no samples"),
        (wav(bytes(400))[:30], "not a readable WAV"),
    ],
    ids=["mono", "compressed", "empty", "cut"],
)
def test_a_wav_file_without_iq_is_refused(demod, contents, complaint):
    assert complaint in demod(contents, status=1).stderr
