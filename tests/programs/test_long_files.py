"""`pcmfm demod` on files long enough to be cut into chunks."""

import json
import os
import subprocess

import numpy as np
import pytest
from common import PATIENCE_S, command, count_errors, peak_memory_mb, run, unpack
from rig import generate, wait_until_readable
from test_wav import ENCODINGS, FLOAT, wav

CHUNK_BITS = 1 << 20
BITS = 3 * CHUNK_BITS + 100_000
SAMPLES_PER_BIT = 3
CLOCK_PPM = 3000  # so that a receiver that has lost the clock soon loses the count
ON_CPU = "--set=detector.backend=cpu"


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    rate = SAMPLES_PER_BIT * 1e5
    return generate(
        tmp_path_factory.mktemp("long"), BITS, "ci8", rate, ebn0=14, clock_ppm=CLOCK_PPM
    )


def demod(path, long, *flags, **options):
    return run("pcmfm", "demod", path, "-o", "-", *long.flags, ON_CPU, *flags, **options).stdout


def with_noise(long, folder, first_bit, end_bit):
    """The bits are counted at the nominal rate, as chunks are."""
    samples = np.fromfile(long.path, "i1").reshape(-1, 2)
    faded = samples[first_bit * SAMPLES_PER_BIT : end_bit * SAMPLES_PER_BIT]
    faded[:] = np.random.default_rng(1).normal(0, 6, faded.shape).round()
    samples.tofile(folder / "faded.iq")
    return folder / "faded.iq"


def test_splices_add_no_error_and_the_report_is_of_the_whole(tmp_path, long, backend):
    flags = ["--threads=3", f"--set=detector.backend={backend}", "--report", tmp_path / "r.json"]
    assert count_errors(long.sent, unpack(demod(long.path, long, *flags))) == 0
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["backend"], report["input"]["samples"]) == (backend, long.samples)
    assert report["input"]["level_dbfs"] == pytest.approx(-14, abs=0.1)
    channel = report["channels"][0]
    assert (channel["bits"], channel["lock_losses"]) == (pytest.approx(BITS, abs=1), 0)


@pytest.mark.threaded
@pytest.mark.heavy
def test_the_thread_count_changes_no_soft_bit(tmp_path):
    long = generate(tmp_path, BITS, "ci8", SAMPLES_PER_BIT * 1e5, ebn0=5)  # few bits saturate
    path = with_noise(long, tmp_path, 2 * CHUNK_BITS - 400_000, 2 * CHUNK_BITS + 60_000)
    one, many = (demod(path, long, "--set=output.format=soft", f"--threads={n}") for n in (1, 4))
    assert one == many

    # One receiver alone differs from the first splice on, and not before.
    start = path.read_bytes()[: (CHUNK_BITS + 100_000) * SAMPLES_PER_BIT * 2]
    serial = demod("-", long, "--set=output.format=soft", input=start)
    assert one[: CHUNK_BITS + 20_000] == serial[: CHUNK_BITS + 20_000]
    assert one[: CHUNK_BITS + 30_000] != serial[: CHUNK_BITS + 30_000]


# One thread runs a chunk's receiver only as far as the splice, and more run it to the chunk's end.
# At the nominal clock, a run of bits begins just where each chunk does, on one side or the other.
@pytest.mark.heavy
def test_the_thread_count_moves_no_splice(tmp_path):
    long = generate(tmp_path, 6 * CHUNK_BITS + 40_000, "ci8", SAMPLES_PER_BIT * 1e5, ebn0=5)
    one, many = (demod(long.path, long, "--set=output.format=soft", f"--threads={n}") for n in "12")
    assert one == many


@pytest.mark.heavy
@pytest.mark.parametrize("bound_ms", [0, 40])
def test_the_thread_count_changes_no_count_in_the_report(tmp_path, bound_ms):
    long = generate(tmp_path, CHUNK_BITS + 150_000, "ci8", SAMPLES_PER_BIT * 1e5, ebn0=6)
    samples = np.fromfile(long.path, "i1")
    samples[::40_001] = 127  # for the blanker
    samples.tofile(long.path)
    flags = ["--set=output.format=soft", "--report", tmp_path / "r.json"]
    flags += [f"--set=signal.look_ahead_ms={bound_ms}"] * (bound_ms > 0)
    results = []
    for threads in (1, 3):
        soft = demod(long.path, long, *flags, f"--threads={threads}")
        report = json.loads((tmp_path / "r.json").read_text())
        results.append((soft, report["input"]["level_dbfs"], report["channels"][0]["blanker"]))
    assert results[0] == results[1]
    assert results[0][2]["bits"] > 0


@pytest.mark.parametrize(
    ("first_bit", "end_bit"),
    [(-50_000, 50_000), (-100_000, -2000), (10_000, 110_000), (22_000, 122_000)],
    ids=["across", "just before", "within the warm-up", "just after the hand-over"],
)
def test_a_fade_at_a_splice_keeps_the_count(tmp_path, long, first_bit, end_bit):
    path = with_noise(long, tmp_path, CHUNK_BITS + first_bit, CHUNK_BITS + end_bit)
    os.truncate(path, (CHUNK_BITS + 200_000) * SAMPLES_PER_BIT * 2)
    received = unpack(demod(path, long))[:-100]
    wrong = np.flatnonzero(received != long.sent[: len(received)]) / (1 + CLOCK_PPM / 1e6)
    assert (wrong.min(), wrong.max()) == pytest.approx(
        (CHUNK_BITS + first_bit, CHUNK_BITS + end_bit), abs=100
    )


def test_a_signal_after_chunks_of_noise_is_whole(tmp_path, long):
    end_bit = 2 * CHUNK_BITS + 21_000  # just after the earliest place for a splice
    received = unpack(demod(with_noise(long, tmp_path, 0, end_bit), long))
    tail_bits = BITS - round(end_bit * (1 + CLOCK_PPM / 1e6)) - 100
    assert count_errors(long.sent[-tail_bits:], received[-tail_bits:]) == 0


@pytest.mark.threaded
def test_a_wav_file_that_needs_converting_is_read_by_many(tmp_path, long):
    bits = CHUNK_BITS + 100_000
    samples = round(bits * SAMPLES_PER_BIT / (1 + CLOCK_PPM / 1e6))
    tag, width, encode = ENCODINGS["u8"]
    parts = np.fromfile(long.path, "i1", 2 * samples).astype("<i2") * 256
    (tmp_path / "a.wav").write_bytes(wav(encode(parts).tobytes(), tag, width, rate=300_000))
    flags = ["--bit-rate", long.bit_rate, ON_CPU, "--threads=2"]
    received = run("pcmfm", "demod", tmp_path / "a.wav", "-o", "-", *flags).stdout
    assert count_errors(long.sent[:bits], unpack(received)) == 0


@pytest.mark.threaded
@pytest.mark.parametrize("threads", [1, 2])
def test_overlapping_chunks_count_each_nan_once(tmp_path, long, threads):
    parts = np.fromfile(long.path, "i1", 2 * SAMPLES_PER_BIT * (2 * CHUNK_BITS + 20_000))
    samples = parts.astype("f4").view("c8")
    samples[::9973] = np.nan
    samples.tofile(tmp_path / "in")
    flags = ["--format=cf32", f"--threads={threads}", "--report", tmp_path / "r.json"]
    demod(tmp_path / "in", long, *flags)
    counted = json.loads((tmp_path / "r.json").read_text())["input"]["non_finite_samples"]
    assert counted == len(samples[::9973])


@pytest.mark.threaded
def test_a_signal_leaves_the_bits_up_to_some_place(tmp_path, long, spawn):
    flags = [*long.flags, ON_CPU, "--threads=2", "--report", tmp_path / "r.json"]
    words = command("pcmfm", "demod", long.path, "-o", "-", *flags)
    process = spawn(words, stdout=subprocess.PIPE, pipesize=4096)
    wait_until_readable(process.stdout)
    process.terminate()
    received = unpack(process.communicate(timeout=PATIENCE_S)[0])

    samples = json.loads((tmp_path / "r.json").read_text())["input"]["samples"]
    assert process.returncode == 0 and samples < long.samples
    assert count_errors(long.sent[: round(BITS * samples / long.samples)], received) == 0


def test_memory_stays_flat_when_the_file_grows_tenfold(tmp_path, long):
    words = ["demod", tmp_path / "in", "-o", os.devnull, *long.flags, ON_CPU, "--threads=1"]
    keeps_nothing = {"ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":quarantine_size_mb=0"}
    peaks_mb = []
    for copies in (1, 10):
        (tmp_path / "in").write_bytes(copies * long.path.read_bytes())
        peaks_mb.append(peak_memory_mb("pcmfm", *words, env=os.environ | keeps_nothing))
    assert peaks_mb[1] < 1.3 * peaks_mb[0]


@pytest.mark.parametrize(
    ("header", "samples_per_bit"),
    [(b"", 400), (wav(b"", FLOAT, 32), 1000)],
    ids=["raw, in chunks", "WAV, in one piece"],
)
def test_a_signal_past_4_gib_is_found(tmp_path, header, samples_per_bit):
    capture = generate(tmp_path, 3000, "cf32", samples_per_bit * 1e5)
    with open(tmp_path / "sparse", "wb") as file:
        file.write(header)
        file.seek(1 << 32, os.SEEK_CUR)
        file.write(capture.path.read_bytes())
    received = unpack(demod(tmp_path / "sparse", capture))
    os.remove(tmp_path / "sparse")

    assert len(received) == pytest.approx(3000 + (1 << 29) / samples_per_bit, rel=1e-3)
    assert count_errors(capture.sent, received[-3000:]) == 0
