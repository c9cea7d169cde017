"""A real pcmfmd, with the test's own sockets on the other end of each of its sockets."""

import json
import signal
import subprocess
import time

import zmq
from common import PATIENCE_S, as_sets, command, free_tcp_endpoints
from rig import wait_until

HELD_BITS = 5000  # more than the receiver's look-ahead
CONFIG = """
input = {{ endpoint = "{input}"; }};
detector = {{ backend = "cpu"; }};
status = {{ endpoint = "{status}"; }};
"""


def receive_rest(subscriber):
    """Only once the daemon has ended: while it runs, silence may just be a busy machine."""
    messages = []
    while subscriber.poll(200):
        messages.append(subscriber.recv())
    return b"".join(messages)


def output(position, **keys):
    return [f"output.{position}.{name}={value}" for name, value in keys.items()]


class Station:
    def __init__(self, folder, sockets, spawn):
        self.folder, self.sockets, self.spawn = folder, sockets, spawn
        self.endpoints = {name: sockets.endpoint(name) for name in ("input", "output", "status")}
        self.channels = ""  # a list of them, in place of the one output
        self.config = folder / "station.conf"
        self.head = CONFIG
        self.received = b""
        self.process = self.subscriber = None

    def use_tcp(self):
        self.endpoints = dict(zip(self.endpoints, free_tcp_endpoints(3), strict=True))

    def arguments(self, capture, *settings):
        output = f'output = {{ endpoint = "{self.endpoints["output"]}"; }};'
        self.config.write_text(self.head.format(**self.endpoints) + (self.channels or output))
        return ["--config", self.config, *as_sets([*capture.settings, *settings])]

    def launch(self, capture, *settings, **options):
        with open(self.folder / "station.log", "wb") as log:
            words = command("pcmfmd", *self.arguments(capture, *settings))
            self.process = self.spawn(words, stdin=subprocess.DEVNULL, stderr=log, **options)
        wait_until(lambda: "ready" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def start(self, capture, *settings, **options):
        self.launch(capture, *settings, **options)
        self.subscriber = self.subscribe(self.endpoints["output"])

    def reload(self, text):
        """Returns the status once the daemon has applied that configuration, or refused it."""

        def count(status):
            return status["reloads"]["applied"] + status["reloads"]["refused"]

        before = count(self.status())
        self.config.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        return self.wait_for_status(lambda status: count(status) > before)

    def play(self, capture, *settings):
        self.start(capture, "input.socket=pull", *settings)
        return self.send_all(capture)

    def send_all(self, capture, laps=1):
        """To a daemon that pulls. Returns the status once every bit is out."""
        sender = self.open_sender("pull")
        for _ in range(laps):
            sender.send(capture.path.read_bytes())
        # Lap by lap, so that patience ends at a stall, and not on a slow machine.
        for lap in range(1, laps + 1):
            status = self.wait_for_bits(lap * len(capture.sent) - 2)
        return status

    def subscribe(self, endpoint, queue_messages=1000):
        subscriber = self.sockets.open(zmq.SUB)
        subscriber.rcvhwm = queue_messages
        subscriber.subscribe(b"")
        with subscriber.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as events:
            subscriber.connect(endpoint)
            assert events.poll(PATIENCE_S * 1000)
            subscriber.disable_monitor()
        time.sleep(0.1)  # the subscription follows the handshake, and nothing acknowledges it
        return subscriber

    def open_sender(self, kind="sub"):
        """The counterpart of that kind of input socket, once the daemon is listening to it."""
        sender = self.sockets.open(zmq.XPUB if kind == "sub" else zmq.PUSH)
        sender.bind(self.endpoints["input"])
        if kind == "sub":
            sender.recv()
            # Else a new connection's subscription is hidden while the old one's still stands.
            sender.setsockopt(zmq.XPUB_VERBOSE, 1)
        return sender

    @property
    def log(self):
        return (self.folder / "station.log").read_text(errors="replace")

    def ask(self, *frames):
        with self.sockets.open(zmq.REQ) as client:
            client.connect(self.endpoints["status"])
            client.send_multipart(frames)
            return json.loads(client.recv())

    def status(self):
        return self.ask(b"status")

    def wait_for_status(self, condition):
        return wait_until(lambda: condition(status := self.status()) and status)

    def wait_for_every_channel(self, condition):
        """Each may have a thread of its own, so one can be far behind another."""
        return self.wait_for_status(lambda status: all(map(condition, status["channels"])))

    def wait_for_bits(self, count):
        return self.wait_for_status(lambda status: status["channels"][0]["bits"] >= count)

    def wait_for_samples(self, count):
        return self.wait_for_status(lambda status: status["input"]["samples"] >= count)

    def wait_for_capture(self, samples, *sent):
        """Until so little is left to do that a stop loses none of it, even under a sanitizer.
        `sent` has each channel's bits."""

        def is_nearly_done(status):
            return status["input"]["samples"] >= samples and all(
                channel["bits"] >= len(bits) - HELD_BITS
                for channel, bits in zip(status["channels"], sent, strict=True)
            )

        return self.wait_for_status(is_nearly_done)

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log)

    def receive(self, at_least_bytes):
        while len(self.received) < at_least_bytes:
            self.received += self.subscriber.recv()

    def stop(self):
        """Returns all that the daemon ever published."""
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log
        self.received += receive_rest(self.subscriber)
        return self.received
