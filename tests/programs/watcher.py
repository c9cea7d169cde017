"""What the tests of the monitor share: a client for it, and a signal that goes on and on."""

import http.client
import json
import re
from contextlib import closing, contextmanager

from common import PAGE_PERIOD_S, PATIENCE_S, as_flags, command, free_tcp_endpoints
from rig import wait_until

SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Watcher:
    """Of a monitor that is yet to be started, on a free port."""

    def __init__(self):
        self.address = free_tcp_endpoints(1)[0].removeprefix("tcp://")
        self.port = int(self.address.rpartition(":")[2])
        self.setting = f"monitor.listen={self.address}"

    def connect(self):
        return http.client.HTTPConnection(self.address, timeout=PATIENCE_S)

    def request(self, method, path, body=None):
        with closing(self.connect()) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def get(self, path):
        """Like the page, it asks again for a plot that a slow daemon had no time for."""

        def answer():
            response = self.request("GET", path)
            is_put_off = path.startswith("/page/") and response.text.startswith("Too busy")
            return None if is_put_off else response

        response = wait_until(answer, PAGE_PERIOD_S)
        assert response.status == 200, response.text
        return response.text

    def json(self, path):
        return json.loads(self.get(path))

    def metrics(self):
        """By name, without its prefix, and then the labels' values."""
        lines = [line for line in self.get("/metrics").split("\n")[:-1] if line[0] != "#"]
        values = {}
        for name, labels, value in (SERIES.fullmatch(line).groups("") for line in lines):
            texts = [json.loads(f'"{text}"', strict=False) for _, text in LABEL.findall(labels)]
            values[name.removeprefix("pcmfm_"), *texts] = float(value)
        assert len(values) == len(lines)
        return values

    def is_served(self):
        try:
            return "channels" in self.json("/status")
        except ConnectionError:
            return False


@contextmanager
def transmitting(station, capture, **flags):
    """A signal of that capture's format and rates, to a daemon that pulls."""
    flags = as_flags(endpoint=station.endpoints["input"], socket="push", **{"ebn0": 16, **flags})
    generator = station.spawn(command("pcmfm", "gen", *capture.flags, *flags))
    try:
        yield
    finally:
        generator.terminate()
        generator.wait(PATIENCE_S)
