"""The benchmark still runs, and its peers compute what we do. Nothing here asserts a time."""

import json
import os
import sys

import pytest

from support.commands import run
from support.machine import IS_SANITIZED, ROOT


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitized build has no benchmark")
def test_a_short_run_writes_json_a_table_and_a_chart(tmp_path):
    options = ["--parts", "cpu", "opencv", "--only", "^(Sobel|Remap, lens)/NV12/1920x1080"]
    ran = run(
        sys.executable,
        "-m",
        "bench",
        "--out",
        tmp_path,
        *options,
        cwd=ROOT / "tests",
        env={"PYTHONPATH": f"{ROOT}/examples:{os.environ['PYTHONPATH']}"},
    )
    assert ran.returncode == 0, ran.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    for part in ["cpu", "opencv"]:
        assert [row["operation"] for row in results[part]] == ["Sobel", "Remap, lens"]
    assert "| Remap, lens | NV12 |" in (tmp_path / "results.md").read_text()
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
