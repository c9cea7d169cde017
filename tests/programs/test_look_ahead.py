"""The bound on the look-ahead, through both programs. None of these tests is timed."""

import numpy as np
import pytest
import scene
from common import count_errors, run, unpack
from rig import demodulate, generate
from transmitter import Fill, Transmitter


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_the_daemon_holds_a_slow_link_for_under_700_ms(tmp_path, station, backend, resampler):
    """All comes in one message, so the first that goes out lacks just the bits that were held."""
    capture = generate(tmp_path, 1500, sample_rate=8000, bit_rate=1000)
    placement = f"detector.backend={backend}", f"resampler.kind={resampler}"
    station.start(capture, "input.buffer_ms=20000", *placement)
    station.open_sender().send(capture.path.read_bytes())
    station.receive(1)
    assert 490 < len(capture.sent) - 8 * len(station.received) <= 700
    assert count_errors(capture.sent, unpack(station.stop())) == 0


def test_a_file_keeps_the_whole_look_ahead_unless_told(tmp_path):
    capture = generate(tmp_path, 5000, sample_rate=8000, bit_rate=1000, ebn0=5)
    usual, whole, bounded = (
        demodulate(capture, "output.format=soft", f"signal.look_ahead_ms={ms}")[0]
        for ms in ("auto", 600_000, 700)
    )
    assert usual == whole != bounded


def test_each_channel_has_its_own_bound(tmp_path, backend):
    capture = generate(tmp_path, 1800, sample_rate=8000, bit_rate=1000, ebn0=5)

    def receive(**bounds_ms):
        each = (
            f'{{ name = "{name}"; signal = {{ look_ahead_ms = {ms}; }};'
            '   output = { format = "soft"; }; }'
            for name, ms in bounds_ms.items()
        )
        (tmp_path / "conf").write_text(f"channels = ({', '.join(each)});")
        flags = [*capture.flags, f"--set=detector.backend={backend}"]
        flags += ["--force", "--config", tmp_path / "conf", "-o", tmp_path / "{channel}"]
        run("pcmfm", "demod", capture.path, *flags)
        return {name: (tmp_path / name).read_bytes() for name in bounds_ms}

    bounds_ms = {"whole": 600_000, "short": 700, "long": 1400}
    together = receive(**bounds_ms)
    assert together["short"] != together["whole"]
    for name, ms in bounds_ms.items():
        assert together[name] == receive(**{name: ms})[name]


def test_fill_at_a_wrong_rate_gets_no_lock_from_a_preview(monkeypatch):
    """Where a preview ends just after some data, that data may fit by chance."""
    monkeypatch.setattr(scene, "BIT_RATE_HZ", 1000)
    link = scene.Scene(1)
    link.send(Transmitter(30_000, 20, Fill("0", 64, 2048), clock_error=-0.05))
    link.samples = link.samples[: link.count_samples(20_000)]
    soft, report = link.demodulate("signal.look_ahead_ms=700", "output.format=soft")
    assert report["locked_bits"] == 0 and abs(np.frombuffer(soft, np.int8)).max() <= 1


def test_lock_does_not_flicker_between_weak_bursts(tmp_path):
    link = {"sample_rate": 1600, "bit_rate": 100, "ebn0": 4, "bursts": "1500,2500"}
    capture = generate(tmp_path, 8000, **link)
    whole, bounded = (
        demodulate(capture, f"signal.look_ahead_ms={ms}")[1]["channels"][0]["lock_losses"]
        for ms in ("auto", 700)
    )
    assert bounded == whole
