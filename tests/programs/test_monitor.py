"""The monitor over HTTP. A browser and promtool try it in interop/."""

import os
import re
import resource
import signal
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import pytest
import zmq
from common import ROOT, count_errors, run, unpack
from rig import generate, wait_until
from station import output
from watcher import Watcher, transmitting

pytestmark = pytest.mark.threaded
PAGE = ROOT / "daemon" / "monitor" / "page"
FRAMES = {"sync_pattern": "FE6B2840", "frame_bits": 512}
BASE = """input = { endpoint = "ipc://in"; format = "ci16"; sample_rate = 1e6; };
signal = { bit_rate = 1e5; }; output = { endpoint = "tcp://127.0.0.1:5556"; };"""


@pytest.fixture
def watcher():
    return Watcher()


def test_the_page_is_served_from_within_and_names_no_other_host(station, capture, watcher):
    station.start(capture, watcher.setting, cwd="/")
    assert f"monitor: http://{watcher.address}/" in station.log
    for file in PAGE.iterdir():
        response = watcher.request("GET", "/" if file.suffix == ".html" else f"/page/{file.name}")
        assert response.text == file.read_text()
        assert file.suffix[1:].replace("js", "javascript") in response.headers["Content-Type"]
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        assert set(re.findall(r"://([\w.]+)", response.text)) <= {"www.w3.org"}  # SVG's namespace
    station.stop()


def test_status_and_metrics_agree_with_the_socket(tmp_path, station, watcher):
    capture = generate(tmp_path, data="pn11", ebn0=7)
    awkward = tmp_path / 'a "b" \\ \n é}.bits'
    settings = ["pcm.bert=pn11", *output(1, file=awkward), f"input.record={tmp_path}/iq"]
    station.play(capture, watcher.setting, *settings)
    told = station.wait_for_status(lambda status: status["input"]["state"] == "stalled")
    wait_until(
        lambda: watcher.json("/status") | {"uptime_s": 0} == station.status() | {"uptime_s": 0}
    )

    metrics, channel = watcher.metrics(), told["channels"][0]
    assert metrics["input_samples_total",] == capture.samples
    assert [metrics["input_state", state] for state in ("waiting", "streaming", "stalled")] == [
        0,
        0,
        1,
    ]
    assert metrics["channel_decisions_total", "main"] == channel["bits"]
    assert metrics["bert_errors_total", "main"] == channel["bert"]["errors"] > 0
    assert metrics["output_bytes_total", "main", "1", str(awkward)] == channel["bits"] // 8
    assert metrics["output_failing", "input.record", f"{tmp_path}/iq"] == 0
    assert metrics["channel_locked", "main"] == 0
    assert ("channel_ebn0_db", "main") not in metrics  # what is not known is not 0
    station.stop()


def test_a_path_of_any_bytes_stays_text_in_every_view(tmp_path, station, capture, watcher):
    missing = tmp_path / os.fsdecode("é \x1b[2J \x9b \n ".encode() + b"\xff") / "a.bits"
    station.start(capture, watcher.setting, *output(1, file=missing))
    station.wait_for_log("output 1 is failing")

    in_json = f"{tmp_path}/é \x1b[2J \x9b \n ?/a.bits"
    assert station.status()["channels"][0]["outputs"][1]["destination"] == in_json
    assert watcher.metrics()["output_failing", "main", "1", in_json] == 1
    shown = run("pcmfm", "status", station.endpoints["status"]).stdout.decode()
    assert r"/é \x1b[2J \x9b \x0a ?/a.bits" in shown
    assert r"/é \x1b[2J \x9b \x0a \xff/a.bits" in station.log
    station.stop()


def test_every_metric_has_a_value_and_is_in_the_manual(station, capture, watcher):
    frames = [f"pcm.{key}={value}" for key, value in FRAMES.items()]
    settings = ["input.socket=pull", "pcm.bert=pn11", "equalizer.enabled=true", *frames]
    station.start(capture, watcher.setting, "input.center_frequency=2.25G", *settings)
    names = set(re.findall(r"# TYPE pcmfm_(\w+)", watcher.get("/metrics")))
    unseen = {name for name in names if not name.startswith("diversity_")}  # tested with that
    with transmitting(station, capture, data="pn11", level=0):  # clipped, for a hint
        wait_until(
            lambda: unseen.difference_update(key[0] for key in watcher.metrics()) or not unseen
        )
        metrics = watcher.metrics()
    assert metrics["channel_bit_rate_hertz", "main"] == pytest.approx(capture.bit_rate, rel=1e-3)
    assert 1e-3 < metrics["latency_seconds",] < 10
    assert set(re.findall(r"`pcmfm_(\w+)`", (ROOT / "docs" / "monitor.md").read_text())) == names
    station.stop()


@pytest.mark.parametrize("resampler", ["liquid", "fused"])
def test_the_plots_show_the_signal(station, capture, watcher, backend, resampler):
    where = ["input.swap_iq=true", "signal.frequency_offset=200k", "input.center_frequency=2.25G"]
    how = [f"detector.backend={backend}", f"resampler.kind={resampler}", "input.socket=pull"]
    station.start(capture, watcher.setting, *where, *how)
    assert watcher.json("/page/spectrum")["levels_tenths_dbfs"] == []
    with transmitting(station, capture, ebn0=25, frequency_offset=-210e3):
        station.wait_for_status(lambda status: status["channels"][0]["locked"])
        levels = wait_until(lambda: watcher.json("/page/spectrum")["levels_tenths_dbfs"])
        runs = wait_until(
            lambda: watcher.json("/page/eye?channel=main")["runs_thousandths_bit_rates"]
        )
        wait_until(lambda: 100 in watcher.json("/page/history")["channels"][0]["locked_percent"])

    powers = 10 ** (np.array(levels) / 100)
    frequencies = np.fft.fftshift(np.fft.fftfreq(len(powers), 1 / capture.sample_rate))
    assert 10 * np.log10(powers.sum()) == pytest.approx(-14, abs=0.3)
    assert np.average(frequencies, weights=powers) == pytest.approx(210e3, abs=12e3)
    assert abs(np.array(runs)[:, 1::7]) == pytest.approx(315, abs=110)  # an open eye, for h = 0.7
    history = watcher.json("/page/history?from=x")["channels"][0]
    assert max(filter(None, history["ebn0_tenths_db"])) == pytest.approx(245, abs=20)
    assert watcher.json("/page/eye?channel=" + 999 * "x")["runs_thousandths_bit_rates"] == []
    station.stop()


def test_it_answers_only_to_its_own_names(station, capture, watcher):
    def status_for(host, path="/status"):
        with closing(watcher.connect()) as connection:
            connection.request("GET", path, headers={"Host": host})
            return connection.getresponse().status

    station.launch(capture, watcher.setting, "monitor.hosts=a.example, B.example")
    own = socket.gethostname()
    for host in ("127.0.0.1:1", "[::1]:80", "LocalHost.", own, "a.example:8557", "b.example"):
        assert status_for(host) == 200, host
    for host in ("example", "a.example.org", f"{own}.example", "127.0.0.1.example", "[a]", ""):
        assert status_for(host) == 403, host
    for path in ("/", "/metrics", "/page/spectrum", "/page/main.js", "/absent"):
        assert status_for("rebound.example", path) == 403, path


@pytest.mark.parametrize("names", ['["a.example", "b"]', '("a.example", "b")', '"a.example, b"'])
def test_the_names_may_be_a_list(check, names):
    assert 'hosts = "a.example, b";' in check(BASE + f"monitor = {{ hosts = {names}; }};")


def test_a_name_with_a_port_is_refused(check):
    assert "host names without ports" in check(BASE, "monitor.hosts=a.example:80", status=2)


def test_it_is_read_only_and_serves_no_file(station, capture, watcher):
    station.start(capture, watcher.setting)
    for method in ("POST", "PUT", "DELETE"):
        refusal = watcher.request(method, "/status")
        assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, HEAD")
    for path in ("/nothing", "/page/", "/../station.conf", "/page/%2e%2e/station.conf"):
        assert watcher.request("GET", path).status == 404
    head = watcher.request("HEAD", "/metrics")
    assert (head.status, head.text) == (200, "")
    with suppress(ConnectionError):
        assert watcher.request("GET", "/" + 100_000 * "a").status == 414
    with pytest.raises(ConnectionError):
        watcher.request("GET", "/status", b"a body")
    assert watcher.is_served()
    station.stop()


def test_slow_and_many_clients_cost_no_bit_and_no_answer(station, capture, watcher):
    station.start(capture, watcher.setting)
    sender = station.open_sender()
    habits = [
        b"",
        b"GET /sta",
        300 * b"GET /page/plots.js HTTP/1.1\r\nHost: a\r\n\r\n",
        b"\0\xff\n",
    ]
    with ExitStack() as clients:
        for index in range(300):  # none of them ever reads
            client = clients.enter_context(socket.create_connection(("127.0.0.1", watcher.port)))
            client.sendall(habits[index % len(habits)])
        sender.send(capture.path.read_bytes())
        assert (
            station.wait_for_capture(capture.samples, capture.sent)["input"]["dropped_samples"] == 0
        )
        assert watcher.is_served()
        assert count_errors(capture.sent, unpack(station.stop())) == 0


def test_it_listens_again_after_all_its_connections_end_at_once(station, capture, watcher):
    most = 32
    limit = (4 * most, 4 * most)
    station.start(
        capture,
        watcher.setting,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit),
    )
    with ExitStack() as clients:
        for _ in range(most):
            client = clients.enter_context(closing(watcher.connect()))
            client.request("GET", "/status")
            client.getresponse().read()
        station.status()
        station.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{station.process.pid}/stat").read_text())
    station.process.send_signal(signal.SIGCONT)
    station.status()
    assert watcher.is_served()
    station.stop()


def test_a_reload_starts_keeps_moves_and_ends_it(station, capture, watcher):
    station.start(capture)
    plain, other = station.config.read_text(), Watcher()

    def reload(address, text=plain):
        return station.reload(f'{text} monitor = {{ listen = "{address}"; }};')["reloads"]

    assert not watcher.is_served()
    reload(watcher.address)
    with closing(watcher.connect()) as kept:
        kept.connect()
        reload(watcher.address, plain + 'pcm = { bert = "pn9"; };')
        kept.request("GET", "/status")
        assert b'"bert": {' in kept.getresponse().read()

    with socket.create_server(("127.0.0.1", other.port)):
        assert f"cannot listen on {other.address}" in reload(other.address)["last_error"]
        assert watcher.is_served()
    assert reload(f"localhost:{watcher.port}")["last_error"] is None and watcher.is_served()

    # It and a ZeroMQ socket take each other's ports.
    for served, bound in ((other, watcher), (watcher, other)):
        text = plain.replace(station.endpoints["output"], f"tcp://{bound.address}")
        assert reload(served.address, text)["last_error"] is None and served.is_served()
        station.subscribe(f"tcp://{bound.address}")
    reload("none")
    assert not watcher.is_served()
    station.stop()


def test_a_port_in_use_fails_before_readiness(station, capture, watcher):
    station.sockets.open(zmq.PUB).bind(f"tcp://{watcher.address}")
    log = run("pcmfmd", *station.arguments(capture, watcher.setting), status=1).stderr
    assert f"cannot listen on {watcher.address}: Address already in use" in log
    assert "ready:" not in log


def test_listening_beyond_loopback_is_logged(station, capture, watcher):
    station.start(capture, f"monitor.listen=*:{watcher.port}")
    assert f"the monitor on *:{watcher.port} is open to the network" in station.log
    assert watcher.is_served()
    station.stop()


@pytest.mark.parametrize("address", ["127.0.0.1:80", "LocalHost:8080", "*:8080", "[::1]:8080"])
def test_an_address_is_printed_as_it_was_given(check, address):
    assert f'listen = "{address}";' in check(BASE, f"monitor.listen={address}")


@pytest.mark.parametrize(
    "address", ["8080", ":8080", "127.0.0.1", "*:0", "*:65536", "station:80", "http://[::1]:80", ""]
)
def test_any_other_address_is_refused_with_the_form(check, address):
    complaint = check(f'{BASE}\nmonitor = {{ listen = "{address}"; }};', status=2)
    assert "a.conf:3: monitor.listen" in complaint and "expected HOST:PORT" in complaint


def test_the_port_of_a_socket_is_refused(check):
    assert "clashes with output.endpoint" in check(BASE, "monitor.listen=*:5556", status=2)
