import re

import pytest

from support.machine import ROOT

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

pytestmark = pytest.mark.torch

PATH = ROOT / "examples/train_and_serve.ipynb"


def outputs_of(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(each.get("text") or each.data.get("text/markdown", "") for each in outputs)
    return text, sum("image/jpeg" in each.get("data", {}) for each in outputs)


def test_a_shortened_run_gives_all_that_the_stored_run_on_a_gpu_has(monkeypatch):
    monkeypatch.setenv("CUDAVISION_QUICK", "1")
    notebook = nbformat.read(PATH, 4)
    stored = outputs_of(notebook)
    assert "Training on cuda" in stored[0]
    nbclient.execute(notebook, cwd=PATH.parent, timeout=200)
    for text, pictures in [stored, outputs_of(notebook)]:
        assert pictures == 3
        assert "they are identical" in text
        assert len(re.findall(r"^\| (clahe|cudavision|All) \|", text, re.MULTILINE)) == 4
