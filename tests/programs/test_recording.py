"""input.record: the samples as SigMF."""

import json
import os
import resource

import numpy as np
import pytest
from common import count_errors, run, unpack
from rig import generate, wait_until
from tags import header, rx_time
from telemetry import read_time_ns

pytestmark = pytest.mark.threaded
RADIO_NS = 1_700_000_000_250_000_000


def read_pair(stem):
    meta = json.loads(stem.with_name(f"{stem.name}.sigmf-meta").read_text())
    return meta, stem.with_name(f"{stem.name}.sigmf-data").read_bytes()


def wait_for_recording(station, condition):
    status = station.wait_for_status(lambda status: condition(status["input"]["recording"]))
    return status["input"]["recording"]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_gaps_and_steps_in_time_begin_captures(tmp_path, station, capture, ending):
    record = f"input.record={tmp_path}/flight-{{utc}}.SigMF-data"
    station.start(capture, record, "input.center_frequency=2250.5M")
    sender, data = station.open_sender(), capture.path.read_bytes()
    sender.send(header(0, [rx_time(0, RADIO_NS)]) + data[:40_000])
    sender.send(header(10_000) + data[40_000:80_000])
    sender.send(header(50_000, [rx_time(60_000, 10**18)]) + data[200_000:])
    kept = data[:80_000] + data[200_000:]
    wait_for_recording(station, lambda recording: recording["bytes"] == len(kept))
    stem = tmp_path / "flight-20231114T221320Z"
    if ending == "kill":
        wait_until(lambda: len(read_pair(stem)[0]["captures"]) == 3)
        station.process.kill()
    else:
        station.stop()
    meta, recorded = read_pair(stem)

    assert recorded == kept
    assert (meta["global"]["core:datatype"], meta["global"]["core:sample_rate"]) == ("ci16_le", 1e6)
    assert [
        (each["core:sample_start"], each["core:global_index"], read_time_ns(each["core:datetime"]))
        for each in meta["captures"]
    ] == [(0, 0, RADIO_NS), (20_000, 50_000, RADIO_NS + 50 * 10**6), (30_000, 60_000, 10**18)]
    assert {each["core:frequency"] for each in meta["captures"]} == {2250.5e6}


def test_what_the_receiver_drops_is_recorded_and_no_file_is_overwritten(tmp_path, station):
    capture = generate(tmp_path, 100_000, "cu8")
    (tmp_path / "a.sigmf-data").write_text("an earlier flight")
    (tmp_path / "a-001.sigmf-meta").write_text("another")
    station.start(capture, f"input.record={tmp_path}/a", "input.buffer_ms=10")
    station.open_sender().send(capture.path.read_bytes())
    assert station.wait_for_samples(capture.samples)["input"]["dropped_samples"] > 0
    station.stop()

    assert (tmp_path / "a-001.sigmf-meta").read_text() == "another"
    assert len(list(tmp_path.glob("a*"))) == 4
    done = run("pcmfm", "demod", tmp_path / "a-002.sigmf-meta", "-o", "-", "--bit-rate=100k")
    assert count_errors(capture.sent, unpack(done.stdout)) == 0


def test_a_full_disk_costs_only_the_recording(tmp_path, station, capture):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    settings = ["input.socket=pull", f"input.record={tmp_path}/a"]
    station.start(capture, *settings, preexec_fn=limit_files)
    sender, data = station.open_sender("pull"), capture.path.read_bytes()
    sender.send(data[:200_000])
    wait_for_recording(station, lambda recording: recording["bytes"] == 200_000)
    sender.send(data[200_000:])
    recording = wait_for_recording(
        station, lambda recording: recording["bytes"] + recording["dropped_bytes"] == len(data)
    )
    station.wait_for_capture(capture.samples, capture.sent)

    assert recording["failing"] and recording["last_error"] == "File too large"
    assert count_errors(capture.sent, unpack(station.stop())) == 0
    assert data.startswith(read_pair(tmp_path / "a")[1])
    assert "input: recording is failing: File too large" in station.log


def test_a_disk_that_hangs_holds_up_neither_the_receiver_nor_the_stop(tmp_path, station):
    capture = generate(tmp_path, 1000, "cf32", sample_rate=1e6, bit_rate=1e3)
    os.mkfifo(tmp_path / "a.sigmf-data")
    reader = os.open(tmp_path / "a.sigmf-data", os.O_RDONLY | os.O_NONBLOCK)
    station.start(capture, "input.socket=pull", f"input.record={tmp_path}/a")
    status = station.send_all(capture, laps=10)
    station.stop()
    os.close(reader)

    assert status["input"]["dropped_samples"] == 0
    assert status["input"]["recording"]["last_error"] == "the disk cannot keep up"
    assert "input: recording: 80000000 bytes dropped in all" in station.log


def test_a_wrong_folder_shows_before_any_sample(tmp_path, station, capture):
    station.start(capture, f"input.record={tmp_path}/absent/a")
    assert (
        "No such file" in wait_for_recording(station, lambda shown: shown["failing"])["last_error"]
    )


def test_a_reload_starts_and_ends_a_recording_between_two_samples(tmp_path, station, capture):
    station.start(capture, "input.socket=pull")
    plain = station.config.read_text()
    recording = plain.replace("input = {", f'input = {{ record = "{tmp_path}/a";')
    sender, samples = station.open_sender("pull"), np.fromfile(capture.path, np.uint32)
    for end, text in ((50_000, recording), (100_000, recording), (150_000, plain)):
        sender.send(samples[end - 50_000 : end].tobytes())
        station.wait_for_samples(end)
        station.reload(text)
    meta, recorded = read_pair(tmp_path / "a")

    assert recorded == samples[50_000:150_000].tobytes()
    # A slow reload makes this sender pause, and that begins a segment with a later time.
    offsets = {each["core:global_index"] - each["core:sample_start"] for each in meta["captures"]}
    assert offsets == {50_000}


@pytest.mark.parametrize("value", ["false", "TRUE", "a-{channel}", "folder/"])
def test_what_names_no_recording_is_refused(station, capture, value):
    arguments = station.arguments(capture, f"input.record={value}")
    assert "input.record: " in run("pcmfmd", *arguments, status=2).stderr
