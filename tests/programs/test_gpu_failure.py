"""A GPU that fails in flight."""

import contextlib

import pytest
import zmq
from common import PATIENCE_S, count_errors, unpack
from reloading import Rig
from rig import generate, wait_until
from station import HELD_BITS, receive_rest

pytestmark = pytest.mark.threaded


def send_until(rig, condition):
    """In small steps, since a GPU fails only when it is given work."""

    def step():
        rig.send(min(rig.sent_bytes / len(rig.data) + 0.002, 0.7))
        return condition()

    return wait_until(step)


@pytest.mark.emulated
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_the_cpu_takes_over_from_a_gpu_and_keeps_the_bit_count(
    tmp_path, station, gpu_fault, resampler
):
    capture = generate(tmp_path, 30_000, clock_ppm=3000)
    rig, (environment, trigger) = Rig(station, capture), gpu_fault
    channels = [rig.channel("a"), rig.channel("b")]
    rig.start(*channels, backend="auto", settings=[f"resampler.kind={resampler}"], env=environment)
    second = station.subscribe(rig.second)
    rig.send(0.3)
    # Only a channel that has locked knows the clock by which to count the lost bits.
    status = station.wait_for_every_channel(
        lambda channel: channel["locked_bits"] >= 0.3 * 30_000 - HELD_BITS
    )
    assert [channel["backend"] for channel in status["channels"]] == ["cuda", "cuda"]
    trigger.touch()
    send_until(rig, lambda: station.status()["backend"] == "cpu")
    station.reload(rig.text(*reversed(channels)))
    rig.send(1)
    status = station.wait_for_every_channel(lambda channel: channel["bits"] >= 30_000 - 2)

    for channel, packed in zip(
        status["channels"], (station.stop(), receive_rest(second))[::-1], strict=True
    ):
        assert "CUDA failed" in channel["fallback"]["cause"]
        lost_bits = channel["fallback"]["lost_samples"] / 10
        assert lost_bits < 2 * HELD_BITS
        assert count_errors(capture.sent, unpack(packed)) <= 0.6 * lost_bits + 20
        assert f"{channel['name']}: CUDA failed while" in station.log


@pytest.mark.emulated
@pytest.mark.parametrize("backend", ["cuda"], indirect=True)
def test_a_gpu_that_is_insisted_on_and_fails_ends_the_daemon(station, capture, gpu_fault):
    rig, (environment, trigger) = Rig(station, capture), gpu_fault
    rig.start(rig.channel("a"), backend="cuda", env=environment)
    rig.send_and_wait(0.3)
    rig.sender.sndtimeo = 100  # from here on, the daemon may be gone
    trigger.touch()
    with contextlib.suppress(zmq.Again):
        send_until(rig, lambda: station.process.poll() is not None)
    assert station.process.wait(PATIENCE_S) == 1
    assert "CUDA failed while" in station.log and "stopped: " in station.log
