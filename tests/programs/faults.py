"""What can go wrong in an ordeal. Each fault also checks how the daemon takes it."""

import json
import time
from collections.abc import Callable

import numpy as np
import zmq
from common import PATIENCE_S
from ordeal import BUFFER_S, RADIO_NS, Ordeal, Samples, Status
from tags import double, header, rx_time, tag


def tag_time(ordeal: Ordeal) -> None:
    ordeal.tags.append(rx_time(ordeal.item, RADIO_NS + ordeal.position * 10**9 // ordeal.rate))


def is_stalled(status: Status) -> bool:
    return bool(status["input"]["state"] == "stalled")


def stream_until_hint(ordeal: Ordeal, cause: str, spoil: Callable[[Samples], Samples]) -> None:
    def has_hint(status: Status) -> bool:
        return any(hint["cause"] == cause for hint in status["hints"])

    ordeal.wait(has_hint, lambda: ordeal.stream(spoil=spoil))


def lose_messages(ordeal: Ordeal) -> None:
    count = len(ordeal.take(ordeal.rate // 7))
    ordeal.item += count
    ordeal.expected["lost_in_transit_samples"] += count


def overflow_the_radio(ordeal: Ordeal) -> None:
    ordeal.expected["lost_in_radio_samples"] += len(ordeal.take(ordeal.rate // 9))
    tag_time(ordeal)


def break_a_message(ordeal: Ordeal) -> None:
    ordeal.sender.send_multipart([b"iq", header(ordeal.item, [b"not a tag"])])
    ordeal.expected["rejected_messages"] += 1


def bring_a_subscription(ordeal: Ordeal, provoke: Callable[[], object]) -> None:
    while ordeal.sender.poll(0):
        ordeal.sender.recv()
    provoke()
    while ordeal.sender.recv() != b"\x01iq":
        pass


def send_an_oversize_message(ordeal: Ordeal) -> None:
    message = [b"iq", bytes((64 << 20) + 1)]
    bring_a_subscription(ordeal, lambda: ordeal.sender.send_multipart(message))


def go_silent(ordeal: Ordeal) -> None:
    """For so long that the daemon doubts its connection, and tries a second."""
    bring_a_subscription(ordeal, lambda: ordeal.idle_until(is_stalled))


def restart_the_sender(ordeal: Ordeal) -> None:
    ordeal.sender.close()
    ordeal.idle_until(is_stalled)
    ordeal.sender, ordeal.item = ordeal.bind_sender(), 0
    ordeal.expected["restarts"] += 1
    tag_time(ordeal)


def overload(ordeal: Ordeal) -> None:
    ordeal.send(ordeal.take(round(1.9 * BUFFER_S * ordeal.rate)))
    status = ordeal.idle_until(lambda now: now["input"]["samples"] == ordeal.expected["samples"])
    assert status["input"]["dropped_samples"] > ordeal.expected["dropped_samples"]
    ordeal.expected["dropped_samples"] = status["input"]["dropped_samples"]
    ordeal.idle_until(is_stalled)


def stop_reading(ordeal: Ordeal) -> None:
    def dropped_bytes(status: Status) -> int:
        return int(status["channels"][1]["outputs"][0]["dropped_bytes"])

    before = dropped_bytes(ordeal.status())
    with ordeal.connect(zmq.SUB, f"ipc://{ordeal.folder}/b", queue_messages=1):
        # Bounded by messages, several times a queue's, since a sanitizer makes each slow.
        for _ in range(100):
            ordeal.trickle(200)
            if dropped_bytes(ordeal.status()) > before:
                return
    raise AssertionError("a reader that had stopped cost no drop")


def send_what_is_no_number(ordeal: Ordeal) -> None:
    samples = ordeal.take(1000)
    samples[::100] = np.nan
    ordeal.send(samples)
    ordeal.expected["non_finite_samples"] += 10
    stream_until_hint(ordeal, "not_finite", np.asarray)


def clip(ordeal: Ordeal) -> None:
    stream_until_hint(
        ordeal, "clipping", lambda part: part.view(np.float32).clip(-0.1, 0.1).view(np.complex64)
    )


def move_the_signal(ordeal: Ordeal) -> None:
    def shift(samples: Samples) -> Samples:
        return np.asarray(samples * np.resize([1, 1j, -1, -1j], len(samples)), np.complex64)

    stream_until_hint(ordeal, "signal", shift)


def change_the_format(ordeal: Ordeal) -> None:
    def as_offset_bytes(samples: Samples) -> Samples:
        """Four times as many of them."""
        parts = np.tile(samples, 4).view(np.float32)
        return (parts * 100 + 128).astype(np.uint8).view(np.complex64)

    counted = ordeal.status()["input"]["non_finite_samples"]
    stream_until_hint(ordeal, "format", as_offset_bytes)
    status = ordeal.idle_until(lambda now: now["input"]["samples"] == ordeal.expected["samples"])
    ordeal.expected["non_finite_samples"] += status["input"]["non_finite_samples"] - counted


def tag_another_rate(ordeal: Ordeal) -> None:
    ordeal.tags.append(tag(ordeal.item, "rx_rate", double(1.01 * ordeal.rate)))
    stream_until_hint(ordeal, "sample_rate", np.asarray)
    ordeal.tags.append(tag(ordeal.item, "rx_rate", double(ordeal.rate)))


def reload_and_record(ordeal: Ordeal) -> None:
    before = ordeal.status()["channels"][0]
    for window, more in ((5, 'record = "all";'), (3, "")):
        ordeal.values |= {"window": window, "more": more}
        ordeal.write_config()
        assert ordeal.reload()["reloads"]["last_error"] is None
        ordeal.stream()
    (ordeal.folder / "conf").write_text("input = {")
    after = ordeal.reload()
    assert "conf:" in after["reloads"]["last_error"]
    assert after["channels"][0]["lock_losses"] == before["lock_losses"]
    assert after["channels"][0]["bert"]["errors"] == before["bert"]["errors"]

    data, meta = (ordeal.folder / f"all.sigmf-{part}" for part in ("data", "meta"))
    (capture,) = json.loads(meta.read_text())["captures"]
    recorded = np.fromfile(data, np.complex64)
    sent = ordeal.lap.take(
        (capture["core:global_index"] + np.arange(len(recorded))) % len(ordeal.lap)
    )
    assert len(recorded) > 0 and np.array_equal(recorded, sent)
    data.unlink()
    meta.unlink()


def knock_without_keys_and_ask_too_much(ordeal: Ordeal) -> None:
    for kind, endpoint in (
        (zmq.SUB, f"ipc://{ordeal.folder}/locked"),
        (zmq.REQ, ordeal.values["status"]),
    ):
        address = f"inproc://events-{time.monotonic_ns()}"
        with (
            ordeal.open(kind) as client,
            client.get_monitor_socket(zmq.EVENT_DISCONNECTED, address) as events,
        ):
            client.connect(str(endpoint))
            if kind == zmq.REQ:
                client.send(bytes(2 << 20))
            assert events.poll(PATIENCE_S * 1000)
            client.disable_monitor()


FAULTS = [
    lose_messages,
    overflow_the_radio,
    break_a_message,
    send_an_oversize_message,
    go_silent,
    restart_the_sender,
    overload,
    stop_reading,
    send_what_is_no_number,
    clip,
    move_the_signal,
    change_the_format,
    tag_another_rate,
    reload_and_record,
    knock_without_keys_and_ask_too_much,
]
