"""What systemd makes of the installed units."""

import pytest

pytestmark = pytest.mark.parametrize("unit", ["pcmfmd.service", "pcmfmd@east.service"])


def test_systemd_finds_no_fault(installed, unit):
    assert installed.run("systemd-analyze", "verify", unit) == ""


def test_the_exposure_is_rated_2_5_or_better(installed, unit):
    rating = installed.run("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
    assert f"Overall exposure level for {unit}" in rating
