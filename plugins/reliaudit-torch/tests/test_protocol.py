import json

import numpy as np
import pandas as pd
import pytest

from reliaudit.cli.main import main

BUILDER = """
from torch import nn

def build():
    body = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*body, nn.Dropout(0.2), nn.Linear(8, 3))
"""
PROTOCOL = """
name: colours
data: .
classes: [red, green, blue]
source: {studio: {name: image_folder, path: colours}}
classifier:
  name: torch
  model: tiny_network:build
  classes: [blue, green, red]
  size: 12
  mean: [0.5, 0.5, 0.5]
  std: [0.25, 0.25, 0.25]
  passes: 3
analysis: {resamples: 100, balanced_resamples: 0}
explanations: {images: 4, methods: [grad_cam_pp, {name: integrated_gradients, steps: 4}]}
"""


def test_a_builder_and_a_folder_give_an_audit_with_explanations(colours, tmp_path, monkeypatch):
    (tmp_path / "tiny_network.py").write_text(BUILDER)
    (tmp_path / "protocol.yaml").write_text(PROTOCOL)
    monkeypatch.delenv("RELIAUDIT_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(["run", "protocol.yaml", "--out", "out"])
    assert not stop.value.code
    table = pd.read_csv(tmp_path / "out/metrics.csv").set_index("metric")
    figures = table.loc[
        ["ess", "ess[grad_cam_pp]", "ess_unrelated", "completeness_gap[integrated_gradients]"]
    ]
    assert np.isfinite(figures["value"]).all()
    assert "another class" not in "".join(figures["note"].fillna(""))
    gallery = json.loads((tmp_path / "out/results.json").read_text())["galleries"]
    assert [case["label"] == case["predicted"] for case in gallery] == [True, False]
