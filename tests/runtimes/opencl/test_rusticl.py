"""Mesa's rusticl is a second compiler for the kernels, and really computes in FP16."""

import shlex
import sys
from pathlib import Path

import pytest
from opencl_cases import CASES, check_under
from support import PYTHONS, codes, missing

import armbench


@pytest.fixture
def launcher():
    if not (PYTHONS / "with-rusticl").exists():
        missing("rusticl, which tools/test-rusticl unpacks")
    return str(PYTHONS / "with-rusticl")


def assert_right(launcher, type, *cases):
    run = check_under([launcher], "mali", type, 64, *cases)
    assert run.stdout.startswith("checked on llvmpipe"), run.stderr


def test_products_are_really_in_half_precision_and_cannot_overflow(launcher):
    assert_right(launcher, "f16", "in_half", "overflow")


@pytest.mark.slow
@pytest.mark.parametrize("type", ["f32", "f16"])
def test_kernels_agree_with_the_reference(launcher, type):
    assert_right(launcher, type, *CASES, "small_buffers")


@pytest.mark.slow
def test_lenet_keeps_its_accuracy_in_half_arithmetic(launcher, data, lenet_data):
    python = Path("python").absolute()
    python.write_text(f'#!/bin/sh\nexec {shlex.join([launcher, sys.executable])} "$@"\n')
    python.chmod(0o755)
    settings = {"runtime": "opencl", "type": "f16", "python": str(python), "data": lenet_data, "batch": 100}
    result = armbench.evaluate("lenet", data / "mnist", **settings)
    assert (result.status, result.config.precision, result.accuracy.count) == ("ok", "f16", 10_000)
    assert "other-precision" not in codes(result)
    assert result.accuracy.metrics["top1"] == pytest.approx(0.9916, abs=0.001)
