"""Every method trains and predicts on a device that is not the CPU, and has no float64."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import antcli
from antcli.methods.anticipation.guided import training
from benchmarks import process
from tests import pretend_device

ONCE = {"data.seconds_per_row": 0.5, "train.epochs": 1, "train.batch_size": 4}
SMALL = {"model.blocks": 1, "model.width": 16, "data.rows": 4, "sample.steps": 1}


def predicted(recipe, device):
    video = "features/v000.npy"
    if "manta" in recipe:
        return antcli.sample(video, at=20, n=2, device=device).forecasts[0].edges.ravel().tolist()
    query = "cut" if recipe == "eatr" else []
    return [
        each.start for each in antcli.localize(video, query=query, device=device).detections["v000"]
    ]


def check_on_the_pretend_device(recipe):
    pretend_device.install()
    training._MOST_CHECKS, training._CUTS, training._LEAST_UPDATES = 2, 20, 2  # The device is slow.
    process.write_project(Path(), 4)
    overrides = ONCE | (SMALL if "manta" in recipe else {})
    antcli.train(recipe, overrides=overrides, split="all", device=pretend_device.NAME)
    expected = predicted(recipe, "cpu")
    assert expected
    assert predicted(recipe, pretend_device.NAME) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("recipe", ["manta", "manta-direct", "facnet", "eatr"])
def test_another_device_trains_and_gives_the_cpus_answer(recipe):
    code = f"import {__name__} as t; t.check_on_the_pretend_device({recipe!r})"
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path}, check=True)
