"""Machines with and without the package."""

import pytest
from machine import Machine


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """For the tests that only look."""
    with Machine(tmp_path_factory.mktemp("installed")) as machine:
        machine.install()
        yield machine
