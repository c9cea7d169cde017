"""The manual's first steps, run as they are written."""

import os
import re
import subprocess

import pytest
from common import BIN, PATIENCE_S, ROOT


@pytest.mark.parametrize(("name", "step_count"), [("first-frames.md", 5), ("diversity.md", 4)])
def test_each_step_prints_what_the_page_shows(tmp_path, name, step_count):
    page = (ROOT / "docs" / name).read_text()
    steps = re.findall(r"```sh\n(.*?)```\n(?:```\n(.*?)```)?", page, re.DOTALL)
    assert len(steps) == step_count
    for script, shown in steps:
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=tmp_path,
            env={**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=4 * PATIENCE_S,
            check=True,
        )
        for words in re.split(r"…|\n", shown):
            assert words in done.stdout + done.stderr
