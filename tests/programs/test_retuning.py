"""A radio that retunes, and says so by a tag."""

import json

import numpy as np
import pytest
from common import count_errors, unpack
from reloading import Rig
from rig import generate, wait_until
from tags import double, header, tag
from watcher import Watcher

pytestmark = pytest.mark.threaded
CENTRE_HZ = 2250e6
KEYS = ["input.format=cf32", f"input.center_frequency={CENTRE_HZ}", f"signal.frequency={CENTRE_HZ}"]


class Radio:
    """Sends a capture of cf32 at 1 MS/s, and from `at` on is tuned higher."""

    def __init__(self, capture, at, by_hz):
        self.samples, self.at, self.by_hz, self.next = np.fromfile(capture.path, "c8"), at, by_hz, 0
        self.samples[at:] *= np.exp(-2j * np.pi * by_hz / 1e6 * np.arange(capture.samples - at))

    def send_until(self, sender, end):
        tags = [tag(self.at, "rx_freq", double(CENTRE_HZ + self.by_hz))]
        head = header(self.next, tags if self.next <= self.at < end else [])
        sender.send(head + self.samples[self.next : end].tobytes())
        self.next = end


@pytest.mark.emulated
@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_a_retuning_is_followed_shown_recorded_and_kept_over_a_reload(
    tmp_path, station, backend, resampler
):
    capture, watcher = generate(tmp_path, 12_000, "cf32"), Watcher()
    rig, radio = Rig(station, capture), Radio(capture, 40_003, 200e3)
    settings = [*KEYS, f"resampler.kind={resampler}", f"input.record={tmp_path}/iq"]
    rig.start(rig.channel("a"), backend=backend, settings=[*settings, watcher.setting])
    radio.send_until(rig.sender, 70_000)
    station.wait_for_samples(70_000)
    station.reload(rig.text(rig.channel("a"), rig.channel("b")))
    radio.send_until(rig.sender, capture.samples)
    status = station.wait_for_status(lambda status: status["channels"][1]["locked_bits"] > 4000)
    spectrum = watcher.json("/page/spectrum")
    station.wait_for_bits(len(capture.sent) - 2)

    assert count_errors(capture.sent, unpack(station.stop())) <= 4
    assert status["input"]["center_frequency_hz"] == CENTRE_HZ + 200e3
    assert spectrum["center_frequency_hz"] == CENTRE_HZ + 200e3
    assert spectrum["channels"][0]["frequency_offset_hz"] == -200e3
    assert "input: the centre is now 2250200000 Hz" in station.log
    segments = json.loads((tmp_path / "iq.sigmf-meta").read_text())["captures"]
    for each in segments:
        assert each["core:frequency"] == CENTRE_HZ + 200e3 * (each["core:sample_start"] >= 40_003)
    assert segments[1]["core:sample_start"] == 40_003


def test_a_small_step_costs_no_frame(tmp_path, station):
    capture = generate(tmp_path, 10_240, "cf32", sync_pattern="FE6B2840", frame_bits=512)
    frames = ["pcm.sync_pattern=FE6B2840", "pcm.frame_bits=512"]
    station.start(capture, "input.socket=pull", *KEYS, *frames)
    Radio(capture, 50_000, 990).send_until(station.open_sender("pull"), capture.samples)
    status = station.wait_for_bits(len(capture.sent) - 2)
    assert status["channels"][0]["frame_sync"]["incomplete_frames"] == 0
    assert count_errors(capture.sent, unpack(station.stop())) == 0


@pytest.mark.emulated
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_the_cpu_that_takes_over_from_a_gpu_is_tuned_as_that_was(tmp_path, station, gpu_fault):
    capture = generate(tmp_path, 20_000, "cf32")
    rig, radio, (environment, trigger) = Rig(station, capture), Radio(capture, 10, 200e3), gpu_fault
    rig.start(rig.channel("a"), backend="auto", settings=KEYS, env=environment)
    radio.send_until(rig.sender, 60_000)
    station.wait_for_bits(1000)
    trigger.touch()

    def has_fallen_back():
        radio.send_until(rig.sender, min(radio.next + 400, 140_000))
        return station.status()["backend"] == "cpu"

    wait_until(has_fallen_back)
    radio.send_until(rig.sender, capture.samples)
    station.wait_for_bits(len(capture.sent) - 2)
    assert np.array_equal(unpack(station.stop())[15_000:19_900], capture.sent[15_000:19_900])
