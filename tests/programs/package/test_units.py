"""What systemd makes of the installed units."""

import re

import pytest
from common import ROOT

pytestmark = pytest.mark.parametrize("unit", ["pcmfmd.service", "pcmfmd@east.service"])


def test_systemd_finds_no_fault(installed, unit):
    assert installed.run("systemd-analyze", "verify", unit) == ""


def test_memory_is_capped_above_what_the_buffers_may_take(unit):
    text = (ROOT / "systemd" / unit.replace("east", "")).read_text()
    assert 75 < int(re.search(r"^MemoryMax=(\d+)%$", text, re.M)[1]) < 100


def test_the_exposure_is_rated_2_5_or_better(installed, unit):
    rating = installed.run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
    assert f"Overall exposure level for {unit}" in rating
