"""/metrics and the example alert rules, through Prometheus's own promtool."""

import json
import re
import subprocess

import pytest
from common import PATIENCE_S, ROOT
from station import output
from watcher import Watcher, transmitting

RULES = ROOT / "config" / "alerts.yml"
TARGET = 'job="pcmfm",instance="station"'
MINUTES = 10
# For each alert, what must differ from a healthy daemon's series for it alone to fire.
TROUBLES = {
    "PcmfmNoInput": {'input_state{state="streaming"': "0+0", "channel_locked{": "0+0"},
    "PcmfmNoLock": {"channel_locked{": "0+0", 'state="search"': "1+0"},
    "PcmfmNoFrames": {'state="search"': "1+0"},
    "PcmfmWeakSignal": {"channel_ebn0_db": "8.5+0"},
    "PcmfmBitErrors": {"bert_errors": "0+200", "bert_comparisons": "0+6000000"},
    "PcmfmDown": {"up{": "0+0"},
    "PcmfmDroppingSamples": {"input_dropped": "0+1"},
    "PcmfmLosingSamples": {"lost_in_radio": "0+1"},
    "PcmfmOutputLosingData": {"output_dropped": "0+1"},
    "PcmfmGpuFailed": {"gpu_failed": "1+0"},
    "PcmfmReloadFailed": {"reload_failed": "1+0"},
    "PcmfmHint": {"pcmfm_hint": "1+0"},
}


def promtool(*words, text=None):
    done = subprocess.run(
        ["promtool", *words], input=text, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def healthy(tmp_path, station, capture):
    """What a daemon with a good link serves."""
    watcher = Watcher()
    settings = ["pcm.sync_pattern=FE6B2840", "pcm.frame_bits=512", "pcm.bert=pn15"]
    settings += [*output(1, file=tmp_path / 'a "b" \\ \n é'), "equalizer.enabled=true"]
    station.start(capture, watcher.setting, "input.socket=pull", *settings)
    promtool("check", "metrics", text=watcher.get("/metrics"))
    with transmitting(station, capture, sync_pattern="FE6B2840", frame_bits=512):
        station.wait_for_status(lambda status: status["channels"][0]["frame_sync"]["frames"] > 50)
        text = watcher.get("/metrics")
    station.stop()
    return text


def test_promtool_accepts_the_metrics_and_the_rules(healthy):
    promtool("check", "metrics", text=healthy)
    promtool("check", "rules", RULES)


def scenario(metrics, alert):
    lines = [line.rsplit(" ", 1) for line in metrics.split("\n")[:-1] if line[0] != "#"]
    steps = {name: f"{value}+0" for name, value in [*lines, ("up{}", 1)] if "_hint" not in name}
    if alert == "PcmfmHint":
        steps['pcmfm_hint{cause="clipping"}'] = ""
    for part, step in TROUBLES.get(alert, {}).items():
        changed = [name for name in steps if part in name]
        assert changed, part
        steps.update(dict.fromkeys(changed, step))

    def at_target(name):
        metric, _, labels = name.partition("{")
        return f"{metric}{{{TARGET},{labels or '}'}"

    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    expression = 'group by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [
            {"series": at_target(name), "values": f"{step}x{MINUTES}"}
            for name, step in steps.items()
        ],
        "promql_expr_test": [
            {"expr": expression, "eval_time": f"{MINUTES}m", "exp_samples": firing}
        ],
    }


def test_each_alert_fires_for_its_own_trouble_and_none_without(tmp_path, healthy):
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(TROUBLES)
    tests = [scenario(healthy, alert) for alert in (None, *TROUBLES)]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yml")
