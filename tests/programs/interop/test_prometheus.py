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
SCRAPES = 20  # of which there are two a minute


def steady(value):
    return f"{value}+0x{SCRAPES}"


def rising(step):
    return f"0+{step}x{SCRAPES}"


def by_turns(*values):
    return " ".join(str(values[at % len(values)]) for at in range(SCRAPES + 1))


# By a part of their names, the series that differ from those of one scrape that stands still.
WELL = {"decisions_total": rising(1000), "bert_locked": steady(1), "uptime": rising(30)}
# For each alert, what must differ from that for it alone to fire.
TROUBLES = {
    "PcmfmNoInput": {
        'state="streaming"': steady(0),
        "channel_locked{": steady(0),
        "decisions_total": steady(0),
    },
    "PcmfmNoLock": {
        "locked_decisions": rising(200),
        "channel_locked{": by_turns(1, 0),
        'state="search"': steady(1),
        "bert_locked": steady(0),
    },
    "PcmfmNoFrames": {'state="search"': by_turns(1, 1, 1, 0)},
    "PcmfmNoTestPattern": {"bert_locked": steady(0)},
    "PcmfmWeakSignal": {"channel_ebn0_db": by_turns(3, "stale", 10)},
    "PcmfmBitErrors": {"bert_errors": rising(200), "bert_comparisons": rising(6_000_000)},
    "PcmfmDown": {"up{": steady(0)},
    "PcmfmRestarting": {"uptime": by_turns(15, 5)},
    "PcmfmDroppingSamples": {"input_dropped": rising(1)},
    "PcmfmLosingSamples": {"lost_in_radio": rising(1)},
    "PcmfmOutputLosingData": {"output_dropped": rising(1)},
    "PcmfmGpuFailed": {"gpu_failed": steady(1)},
    "PcmfmReloadFailed": {"reload_failed": steady(1)},
    "PcmfmHint": {"pcmfm_hint": steady(1)},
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
    steps = {name: steady(value) for name, value in [*lines, ("up{}", 1)] if "_hint" not in name}
    if alert == "PcmfmHint":
        steps['pcmfm_hint{cause="clipping"}'] = ""
    for part, step in [*WELL.items(), *TROUBLES.get(alert, {}).items()]:
        changed = [name for name in steps if part in name]
        assert changed, part
        steps.update(dict.fromkeys(changed, step))

    def at_target(name):
        metric, _, labels = name.partition("{")
        return f"{metric}{{{TARGET},{labels or '}'}"

    firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    expression = 'group by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "30s",
        "input_series": [
            {"series": at_target(name), "values": step} for name, step in steps.items()
        ],
        "promql_expr_test": [
            {"expr": expression, "eval_time": f"{30 * SCRAPES}s", "exp_samples": firing}
        ],
    }


def test_each_alert_fires_for_its_own_trouble_and_none_without(tmp_path, healthy):
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == set(TROUBLES)
    tests = [scenario(healthy, alert) for alert in (None, *TROUBLES)]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yml")
