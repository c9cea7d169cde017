"""Several signals from one input, through both programs."""

import json
import os
import select
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from common import PATIENCE_S, as_sets, command, count_errors, run, unpack
from rig import generate, wait_until
from station import receive_rest
from supervisor import frozen_thread

pytestmark = pytest.mark.threaded
SAMPLE_RATE = 2e6
SAMPLES = 400_000
LINKS = {"fast": (200e3, -500e3), "mid": (100e3, 100e3), "slow": (40e3, 600e3)}  # rate, carrier


@dataclass
class Band:
    path: Path
    sent: dict
    settings = ("input.format=cf32", f"input.sample_rate={SAMPLE_RATE}")

    def check(self, name, packed):
        assert count_errors(self.sent[name], unpack(packed)) == 0, name


@pytest.fixture(scope="module")
def band(tmp_path_factory):
    folder = tmp_path_factory.mktemp("band")
    samples, sent = np.zeros(SAMPLES, np.complex64), {}
    for seed, (name, (rate, carrier)) in enumerate(LINKS.items()):
        bits = round(SAMPLES / SAMPLE_RATE * rate)
        link = generate(
            folder, bits, "cf32", SAMPLE_RATE, rate, 30, frequency_offset=carrier, seed=seed
        )
        samples += np.fromfile(link.path, np.complex64)
        sent[name] = link.sent
    samples.tofile(folder / "band.iq")
    return Band(folder / "band.iq", sent)


def list_channels(endpoints):
    each = [
        f'{{ name = "{name}"; signal = {{ bit_rate = {rate}; frequency_offset = {carrier}; }};'
        f'  output = {{ endpoint = "{endpoint}"; }}; }}'
        for (name, (rate, carrier)), endpoint in zip(LINKS.items(), endpoints, strict=True)
    ]
    return f"channels = ({', '.join(each)});"


@pytest.fixture
def start(station, band):
    """Starts the station, and returns a function that stops it and gives each channel's bytes."""

    def start_channels(*settings, **options):
        first, *others = LINKS
        endpoints = [station.endpoints["output"], *map(station.sockets.endpoint, others)]
        station.channels = list_channels(endpoints)
        station.start(band, *settings, **options)
        subscribers = dict(zip(others, map(station.subscribe, endpoints[1:]), strict=True))
        return lambda: (
            {first: station.stop()}
            | {name: receive_rest(subscriber) for name, subscriber in subscribers.items()}
        )

    return start_channels


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_each_channel_has_its_own_bits_status_and_log(station, band, start, backend, resampler):
    stop = start(
        *(f"detector.backend={backend}", f"resampler.kind={resampler}"),
        *("channels.slow.detector.backend=cpu", "input.socket=pull", "input.buffer_ms=20"),
    )
    station.open_sender("pull").send(band.path.read_bytes())
    status = station.wait_for_every_channel(lambda channel: channel["locked"])
    station.wait_for_capture(SAMPLES, *band.sent.values())

    assert status["backend"] == ("cpu" if backend == "cpu" else "mixed")
    assert [channel["backend"] for channel in status["channels"]] == [backend, backend, "cpu"]
    for channel, (name, link) in zip(status["channels"], LINKS.items(), strict=True):
        assert channel["name"] == name
        assert (channel["bit_rate_hz"], channel["frequency_offset_hz"]) == pytest.approx(link, 0.01)
    for name, packed in stop().items():
        band.check(name, packed)
        assert f"{name}: {LINKS[name][0]:.0f} bit/s to ipc" in station.log
        assert f"{name}: locked" in station.log
        assert f"{name}: {len(band.sent[name])} bits out" in station.log
    assert f"0 dropped; {sum(map(len, band.sent.values()))} bits out" in station.log


def test_a_drop_is_counted_once_and_keeps_every_channels_count(station, band, start):
    stop = start("input.buffer_ms=20")
    station.open_sender().send(band.path.read_bytes())
    counted = station.wait_for_capture(SAMPLES, *band.sent.values())["input"]
    assert counted["samples"] == SAMPLES and 0 < counted["dropped_samples"] < SAMPLES
    for name, packed in stop().items():
        assert 8 * len(packed) == pytest.approx(len(band.sent[name]), abs=8)


def test_without_the_gpu_fused_channels_fall_back_unless_one_insists(station, band, start):
    settings = ("resampler.kind=fused", "detector.backend=auto", "detector.device=200")
    stop = start(*settings)
    station.open_sender().send(band.path.read_bytes())
    assert station.wait_for_capture(SAMPLES, *band.sent.values())["backend"] == "cpu"
    for name, packed in stop().items():
        band.check(name, packed)

    insisting = station.arguments(band, *settings, "channels.mid.detector.backend=cuda")
    complaint = run("pcmfmd", *insisting, status=1).stderr
    reason = complaint.partition("channels.mid.detector.backend is cuda, but ")[2].strip()
    assert reason and station.log.count(f"because {reason}") == len(LINKS)


def test_liquid_that_holds_a_sender_back_is_told_to_switch(station, band, start):
    rates = [f"channels.{name}.signal.bit_rate=100M" for name in LINKS]  # beyond any CPU
    flood = ("input.sample_rate=10G", "input.socket=pull", "input.buffer_ms=1")
    start(*rates, *flood, "resampler.kind=fused", "channels.mid.resampler.kind=liquid")
    sender = station.open_sender("pull")
    samples = band.path.read_bytes()[:400_000]
    wait_until(lambda: sender.send(samples) or "cannot keep up" in station.log)
    station.stop()
    advice = [line for line in station.log.splitlines() if "resampler.kind = fused" in line]
    assert len(advice) == 1 and "mid: cannot keep up" in advice[0]


def test_one_hung_channel_starves_the_watchdog(station, start, supervisor):
    start(env={**supervisor.environment, "WATCHDOG_USEC": "200000"})
    with frozen_thread(station.process, "receiver"):
        wait_until(
            lambda: not (select.select([supervisor.socket], [], [], 1)[0] and supervisor.hear())
        )
    assert supervisor.hear() == "WATCHDOG=1"
    station.stop()


def test_status_shows_and_checks_every_channel(station, band, start, spawn):
    start("input.socket=pull", "input.buffer_ms=20", "channels.mid.signal.frequency_offset=-900k")
    asking = ["status", station.endpoints["status"]]
    assert "the input is waiting" in run("pcmfm", *asking, "--check", status=1).stderr

    sender = station.open_sender("pull")

    def check():
        sender.send(band.path.read_bytes())
        return run("pcmfm", *asking, "--check", status=1).stderr.endswith("not locked: mid\n")

    wait_until(check)
    watch = spawn(command("pcmfm", *asking, "--watch"), stdout=subprocess.PIPE, text=True)
    names = (line.split()[0] for line in watch.stdout if " LOCK " in line)
    assert [next(names) for _ in range(6)] == 2 * list(LINKS)
    watch.terminate()
    assert watch.wait(PATIENCE_S) == 0


def test_status_check_passes_once_all_are_locked(station, band, start):
    start("input.socket=pull", "input.buffer_ms=20")
    sender = station.open_sender("pull")
    words = command("pcmfm", "status", station.endpoints["status"], "--check")

    def passes():
        sender.send(band.path.read_bytes())
        return subprocess.run(words, capture_output=True, check=False).returncode == 0

    wait_until(passes)


@pytest.fixture
def demod(tmp_path, band):
    (tmp_path / "a.conf").write_text(list_channels(f"ipc://{name}" for name in LINKS))

    def run_demod(*words, **options):
        flags = ["--config=a.conf", *as_sets([*band.settings, "detector.backend=cpu"])]
        return run("pcmfm", "demod", *flags, *words, cwd=tmp_path, **options)

    return run_demod


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
@pytest.mark.parametrize("source", ["file", "pipe"])
def test_demod_writes_a_file_for_each_channel(tmp_path, band, demod, backend, source, resampler):
    flags = ["-o", "{channel}-{channel}.bits", "--report=r.json"]
    flags += as_sets([f"detector.backend={backend}", f"resampler.kind={resampler}"])
    options = {"input": band.path.read_bytes()} if source == "pipe" else {}
    done = demod("-" if options else band.path, *flags, **options)

    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["backend"], report["input"]["samples"]) == (backend, SAMPLES)
    assert report["input"]["level_dbfs"] == pytest.approx(-14 + 10 * np.log10(3), abs=0.2)
    for name, channel in zip(LINKS, report["channels"], strict=True):
        band.check(name, (tmp_path / f"{name}-{name}.bits").read_bytes())
        assert channel["name"] == name and f"{name}: {channel['bits']} bits" in done.stderr


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ("-o fast", 2, "expected {channel} in the path"),
        ("-o -", 2, "expected {channel} in the path"),
        ("-o {channel}.link", 2, "slow.link is also an input"),
        ("-o {channel} --report mid", 2, "the same file"),
        ("-o {channel}.twin", 1, "fast.twin and slow.twin are the same file"),
        ("-o {channel} --report absent/r", 1, "absent/r"),
    ],
)
def test_every_channels_file_is_guarded(tmp_path, band, demod, words, status, complaint):
    (tmp_path / "fast").write_text("earlier work")
    (tmp_path / "in").write_bytes(bytes(8000))
    for link, target in {"slow.link": "in", "fast.twin": "fast", "slow.twin": "fast"}.items():
        (tmp_path / link).symlink_to(target)
    assert complaint in demod("in", *words.split(), status=status).stderr
    assert (tmp_path / "fast").read_text() == "earlier work"
    assert (tmp_path / "in").read_bytes() == bytes(8000)


def test_one_full_disk_ends_all_channels(tmp_path, demod):
    for name in LINKS:
        (tmp_path / name).symlink_to("/dev/full" if name == "mid" else os.devnull)
    assert "cannot write to mid: No space" in demod("/dev/zero", "-o{channel}", status=1).stderr
