"""What every output makes of samples that are known to be lost."""

import numpy as np
import pytest
from common import unpack
from rig import generate
from station import output
from tags import header
from telemetry import FRAME_KEYS, read_dqe, read_lines

pytestmark = pytest.mark.threaded
SAMPLE_RATE = 100_000
FRAME_SAMPLES = 5120
CUT = 10 * FRAME_SAMPLES + 1030


def play_with_gap(tmp_path, station, lost, formats, code="nrz-l"):
    """Thirty frames but for a gap, at 10 kb/s. Returns all that were sent, and the last status."""
    frames = 30 + lost // FRAME_SAMPLES
    shape = {"sync_pattern": "FE6B2840", "frame_bits": 512, "code": code}
    capture = generate(tmp_path, 512 * frames, sample_rate=SAMPLE_RATE, bit_rate=1e4, **shape)
    keys = [
        key
        for position, name in enumerate(formats, 1)
        for key in output(position, file=tmp_path / f"{name}.out", format=name)
    ]
    station.launch(capture, "input.socket=pull", f"pcm.code={code}", *FRAME_KEYS, *keys)
    data, sender = capture.path.read_bytes(), station.open_sender("pull")
    sender.send(header(0) + data[: 4 * CUT])
    sender.send(header(CUT + lost) + data[4 * (CUT + lost) :])
    status = station.wait_for_bits(len(capture.sent) - max(lost - SAMPLE_RATE, 0) // 10 - 2)
    station.process.terminate()
    assert station.process.wait() == 0
    return capture.sent, status


@pytest.mark.parametrize("code", ["nrz-l", "biphase-l"])
def test_a_long_loss_begins_a_new_file_where_only_the_count_tells_the_time(tmp_path, station, code):
    readers = {
        "packed": unpack,
        "unpacked": lambda data: np.frombuffer(data, np.uint8),
        "soft": lambda data: np.frombuffer(data, np.int8) > 0,
        "dqe": lambda data: read_dqe(data)[1].ravel(),
    }
    lost = 2 * SAMPLE_RATE
    sent, _ = play_with_gap(tmp_path, station, lost, [*readers, "frames-json"], code)
    assert len(list(tmp_path.glob("*.out"))) == 2 * len(readers) + 1
    for name, read in readers.items():
        first, second = (read((tmp_path / f"{name}{n}.out").read_bytes()) for n in ("", "-001"))
        end, resumed = CUT // 10, (CUT + lost) // 10
        assert np.array_equal(first[2 : end - 2], sent[2 : end - 2])
        assert len(first) >= end + 9998 and not first[end + 2 :].any()
        assert any(
            np.array_equal(second[at:][:5000], sent[resumed + 3 :][:5000]) for at in range(6)
        )


@pytest.mark.parametrize(("lost", "incomplete"), [(3, 1), (400, 1), (3 * FRAME_SAMPLES, 4)])
def test_frames_across_a_gap_are_left_out_and_counted(tmp_path, station, lost, incomplete):
    sent, status = play_with_gap(tmp_path, station, lost, ["frames", "frames-json", "packed"])
    whole = np.delete(sent.reshape(-1, 512), range(10, 10 + incomplete), axis=0)
    frames = (tmp_path / "frames.out").read_bytes()
    lines = read_lines((tmp_path / "frames-json.out").read_bytes())

    assert np.array_equal(unpack(frames)[2:-2], whole.ravel()[2:-2])
    assert "".join(line["data"] for line in lines) == frames.hex()
    assert status["channels"][0]["frame_sync"]["incomplete_frames"] == incomplete
    assert (tmp_path / "packed.out").stat().st_size == len(sent) // 8


def test_a_frame_across_a_restart_is_left_out(tmp_path, station):
    capture = generate(tmp_path, 10_240, sync_pattern="FE6B2840", frame_bits=512)
    station.start(capture, "input.socket=pull", *FRAME_KEYS, "output.format=frames")
    data, sender = capture.path.read_bytes(), station.open_sender("pull")
    sender.send(header(10**6) + data[: 4 * CUT])
    sender.send(header(0) + data[4 * (CUT + FRAME_SAMPLES) :])
    status = station.wait_for_bits(len(capture.sent) - 514)
    whole = np.delete(capture.sent.reshape(-1, 512), [10, 11], axis=0)
    assert status["channels"][0]["frame_sync"]["incomplete_frames"] == 1
    assert np.array_equal(unpack(station.stop())[2:-2], whole.ravel()[2:-2])
