"""Every fault in turn, on one daemon that has to come through them all."""

from contextlib import ExitStack

import pytest
from faults import FAULTS
from ordeal import Ordeal

pytestmark = pytest.mark.threaded


def test_a_daemon_comes_through_every_fault_and_accounts_for_every_sample(backend):
    with ExitStack() as stack:
        ordeal = Ordeal(stack, 400_000, backend)
        ordeal.recover(0.1)
        for fault in FAULTS:
            fault(ordeal)
            ordeal.recover(0.1)
        ordeal.finish()
        for line in ("stalled", "on the way", "in the radio", "began anew", "dropping", "refused"):
            assert line in ordeal.log
        assert ordeal.reader.latest["time_source"] == "rx_time"
