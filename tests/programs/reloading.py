"""A daemon whose channels are all in its file, and a capture that is sent to it in parts."""

HEAD = """
input = {{ endpoint = "{input}"; socket = "pull"; format = "ci16"; sample_rate = 1e6; }};
signal = {{ bit_rate = 1e5; }};
status = {{ endpoint = "{status}"; }};
"""


class FromFile:
    """Stands for a capture whose settings are all in the file, where a reload can change them."""

    settings = ()


class Rig:
    def __init__(self, station, capture):
        self.station, self.capture = station, capture
        self.data, self.sent_bytes, self.sender = capture.path.read_bytes(), 0, None
        self.second = station.sockets.endpoint("second")
        station.head = HEAD

    def channel(self, name, more="", *outputs):
        endpoint = self.station.endpoints["output"] if name == "a" else self.second
        listed = ", ".join(outputs or [f'{{ endpoint = "{endpoint}"; }}'])
        return f'{{ name = "{name}"; {more} output = ({listed}); }}'

    def text(self, *channels):
        return HEAD.format(**self.station.endpoints) + f"channels = ({', '.join(channels)});"

    def start(self, *channels, backend="cpu", settings=(), subscribes=True, **options):
        self.station.channels = f"channels = ({', '.join(channels)});"
        start = self.station.start if subscribes else self.station.launch
        start(FromFile, f"detector.backend={backend}", *settings, **options)
        self.sender = self.station.open_sender("pull")

    def send(self, share):
        """Up to that share of the capture, cut within a sample."""
        end = min(int(share * len(self.data)) + 1, len(self.data))
        self.sender.send(self.data[self.sent_bytes : end])
        self.sent_bytes = end

    def send_and_wait(self, share):
        self.send(share)
        return self.station.wait_for_status(
            lambda status: (
                max(channel["bits"] for channel in status["channels"])
                >= share * len(self.capture.sent) - 2
            )
        )
