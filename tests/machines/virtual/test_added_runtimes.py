"""The runtimes that `setup --runtime` adds, in their Arm builds."""

import os
import shutil
import subprocess

import pytest
from support import virtual

import armbench
from armbench.commands.setup import set_up
from armbench.machines.virtual import boards
from armbench.options import MachineOptions

pytestmark = pytest.mark.slow


@pytest.fixture
def set_up_apart(tmp_path, monkeypatch):
    """On a copy of the tests' boards, which stay light. Returns what `setup` did."""

    def set_up_copy(name, runtime):
        host = f"virtual:{name}"
        with monkeypatch.context() as usual:
            usual.setenv("ARMBENCH_CACHE", usual_cache)
            original = boards.board_named(virtual(name)).system
        if not (copy := boards.board_named(host).system).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "--archive", original, copy], check=True)
        return set_up(MachineOptions(host=host), [runtime])

    usual_cache = os.environ["ARMBENCH_CACHE"]
    monkeypatch.setenv("ARMBENCH_CACHE", str(tmp_path / "cache"))
    yield set_up_copy
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)


def checked(model, board, **options):
    result = armbench.run(model, host=f"virtual:{board}", **options)
    assert result.status == "ok" and result.check.passed, (result.error, result.check)
    return result


@pytest.mark.parametrize("runtime", ["openvino", "ncnn", "mnn"])
def test_lenet_passes_and_f16_is_arithmetic_only_where_the_core_has_it(runtime, set_up_apart):
    assert list(set_up_apart("pi5", runtime).installed) == [runtime]
    assert not set_up_apart("pi4", runtime).installed  # the two share a system
    results = {
        (board, type): checked("lenet", board, runtime=runtime, type=type)
        for board in ("pi4", "pi5")
        for type in ("f32", "f16")
    }
    assert {case for case, result in results.items() if result.config.precision != "f32"} == {("pi5", "f16")}
    assert results["pi5", "f16"].config.precision == "f16"
    assert results["pi5", "f16"].counters.instructions < 0.9 * results["pi5", "f32"].counters.instructions


def test_a_32_bit_board_gets_ncnn_and_is_told_why_not_the_others(set_up_apart):
    outcome = set_up_apart("pi32", "all")
    assert list(outcome.installed) == ["ncnn"] and not outcome.unmet
    assert all("32-bit" in outcome.skipped[name] for name in ("onnxruntime", "openvino", "mnn"))
    assert checked("lenet", "pi32", runtime="ncnn").system.bits == 32
