"""CURVE keys on each socket, and the limits that a peer cannot push the daemon past."""

import json
import resource
import signal
import socket
import stat
from contextlib import ExitStack

import pytest
import zmq
import zmq.auth
from common import PATIENCE_S, command, count_errors, run, unpack
from rig import wait_until

pytestmark = pytest.mark.threaded
HANDSHAKE_EVENTS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED


@pytest.fixture
def keys(tmp_path):
    """Ours make the station's and a friend's; pyzmq makes a stranger's."""
    for name in ("station", "friend"):
        run("pcmfm", "keygen", tmp_path / name)
    zmq.auth.create_certificates(tmp_path, "stranger")
    (tmp_path / "clients").write_bytes((tmp_path / "friend.key").read_bytes())
    return tmp_path


def protect(keys, group, peers="clients"):
    return [f"{group}.secret_key={keys}/station.key_secret", f"{group}.peer_keys={keys}/{peers}"]


def flags(keys, name):
    return [f"--secret-key={keys}/{name}.key_secret", f"--peer-keys={keys}/station.key"]


def try_to_connect(station, keys, name, kind, endpoint):
    """The socket, if it is let in."""
    client = station.sockets.open(kind)
    if name:
        client.curve_publickey, client.curve_secretkey = zmq.auth.load_certificate(
            keys / f"{name}.key_secret"
        )
        client.curve_serverkey = zmq.auth.load_certificate(keys / "station.key")[0]
    if kind == zmq.SUB:
        client.subscribe(b"")
    with client.get_monitor_socket(HANDSHAKE_EVENTS) as events:
        client.connect(station.endpoints[endpoint])
        assert events.poll(PATIENCE_S * 1000)
        event = int.from_bytes(events.recv_multipart()[0][:2], "little")
        client.disable_monitor()
    return client if event == zmq.EVENT_HANDSHAKE_SUCCEEDED else client.close()


def test_keygen_keeps_the_secret_and_overwrites_nothing(keys):
    public, secret = zmq.auth.load_certificate(keys / "station.key_secret")
    assert zmq.curve_public(secret) == public
    assert zmq.auth.load_certificate(keys / "station.key") == (public, None)
    assert stat.S_IMODE((keys / "station.key_secret").stat().st_mode) == 0o600
    (keys / "station.key_secret").unlink()
    assert "File exists" in run("pcmfm", "keygen", keys / "station", status=1).stderr
    assert not (keys / "station.key_secret").exists()


def test_only_listed_clients_get_in_on_each_socket(station, capture, keys):
    station.use_tcp()
    groups = {"input": zmq.PUSH, "output": zmq.SUB, "status": zmq.REQ}
    settings = [setting for group in groups for setting in protect(keys, group)]
    station.launch(capture, "input.socket=pull", "input.bind=true", *settings)
    for group, kind in groups.items():
        assert not try_to_connect(station, keys, "stranger", kind, group)
        assert not try_to_connect(station, keys, None, kind, group)
    station.subscriber = try_to_connect(station, keys, "friend", zmq.SUB, "output")

    asking = ["status", station.endpoints["status"], "--json"]
    run("pcmfm", *asking, "--timeout=0.2", *flags(keys, "stranger"), status=1)
    sending = ["--endpoint", station.endpoints["input"], "--socket=push", "--connect"]
    run("pcmfm", "replay", capture.path, *capture.flags[:2], *sending, *flags(keys, "friend"))

    def bits():
        status = json.loads(run("pcmfm", *asking, "--timeout=60", *flags(keys, "friend")).stdout)
        return status["channels"][0]["bits"]

    wait_until(lambda: bits() >= len(capture.sent) - 2)
    assert count_errors(capture.sent, unpack(station.stop())) == 0


@pytest.mark.parametrize("sender", ["friend", "stranger"])
def test_an_input_that_connects_takes_only_the_named_sender(station, spawn, capture, keys, sender):
    station.start(capture, *protect(keys, "input", "friend.key"))
    sending = ["--endpoint", station.endpoints["input"], *flags(keys, sender)]
    spawn(command("pcmfm", "replay", capture.path, *capture.flags[:2], *sending))
    if sender == "friend":
        station.wait_for_samples(capture.samples)
    else:
        station.wait_for_log("the wrong keys")
        assert station.status()["input"]["samples"] == 0


def test_a_reload_adds_a_client_unnoticed_and_puts_out_one_that_is_struck_off(
    station, capture, keys
):
    station.launch(capture, "input.socket=pull", *protect(keys, "output"))
    friend = try_to_connect(station, keys, "friend", zmq.SUB, "output")
    events = friend.get_monitor_socket(zmq.EVENT_DISCONNECTED, "inproc://friend")
    stranger_key = zmq.auth.load_certificate(keys / "stranger.key")[0]
    with open(keys / "clients", "ab") as clients:
        clients.write(b"\r\n# a key may stand alone\r\n" + stranger_key + b"\r\n")
    station.reload(station.config.read_text())
    assert try_to_connect(station, keys, "stranger", zmq.SUB, "output")
    assert not events.poll(0)

    (keys / "clients").write_bytes(b"\xef\xbb\xbf" + (keys / "stranger.key").read_bytes())
    assert station.reload(station.config.read_text())["reloads"]["last_error"] is None
    assert events.poll(PATIENCE_S * 1000)
    friend.disable_monitor()
    events.close()
    assert not try_to_connect(station, keys, "friend", zmq.SUB, "output")
    assert try_to_connect(station, keys, "stranger", zmq.SUB, "output")
    station.process.send_signal(signal.SIGTERM)
    assert station.process.wait(PATIENCE_S) == 0


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (["status.secret_key=station.key_secret"], "status.peer_keys: is missing"),
        (["status.peer_keys=clients"], "status.secret_key: is missing"),
        (["output.secret_key=station.key", "output.peer_keys=clients"], "holds no secret-key"),
        (["output.secret_key=absent", "output.peer_keys=clients"], "No such file"),
        (["output.secret_key=station.key_secret", "output.peer_keys=cut"], "cut: line 3: expected"),
        (["input.secret_key=station.key_secret", "input.peer_keys=both"], "holds 2 keys"),
        (["output.file=a.bits", "output.secret_key=station.key_secret"], "needs a ZeroMQ endpoint"),
    ],
)
def test_keys_that_would_not_protect_are_refused(station, capture, keys, settings, complaint):
    friend = (keys / "friend.key").read_text()
    (keys / "cut").write_text(friend[:-5])
    (keys / "both").write_text(friend + (keys / "stranger.key").read_text())
    done = run("pcmfmd", *station.arguments(capture, *settings), "--check", status=2, cwd=keys)
    assert complaint in done.stderr


def test_a_socket_that_is_open_to_the_network_is_logged(station, capture, keys):
    station.use_tcp()
    everywhere = {name: text.replace("127.0.0.1", "*") for name, text in station.endpoints.items()}
    binding = [f"{name}.endpoint={everywhere[name]}" for name in ("output", "status")]
    station.launch(capture, "input.bind=true", *binding, *protect(keys, "output"))
    warnings = [line for line in station.log.splitlines() if "open to the network" in line]
    assert len(warnings) == 1 and everywhere["status"] in warnings[0]


def test_an_oversize_status_request_is_cut_off_and_the_next_is_answered(station, capture):
    station.start(capture)
    assert list(station.ask(bytes(1024))) == ["error"]
    client = station.sockets.open(zmq.REQ)
    with client.get_monitor_socket(zmq.EVENT_DISCONNECTED) as events:
        client.connect(station.endpoints["status"])
        client.send(bytes(1025))
        assert events.poll(PATIENCE_S * 1000)
        client.disable_monitor()
    assert station.status()["input"]["state"] == "waiting"


def test_more_clients_than_open_files_leave_room_for_a_recording(tmp_path, station, capture):
    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (96, 96))

    settings = ["input.socket=pull", f"output.1.file={tmp_path}/a.bits"]
    station.launch(capture, *settings, preexec_fn=limit_descriptors)
    with ExitStack() as stack:
        for _ in range(120):
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(station.endpoints["status"].removeprefix("ipc://"))
        assert client.recv(1) == b"", "the last is turned away"
        station.open_sender("pull").send(capture.path.read_bytes())
        wait_until((tmp_path / "a.bits").exists)
    assert not station.status()["channels"][0]["outputs"][1]["faults"]
