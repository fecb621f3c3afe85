"""Runtimes that `setup --runtime` adds, in their Arm builds. ncnn's and ExecuTorch's turns are with their own tests."""

import pytest
from support import virtual

import armbench
from armbench.commands.setup import set_up
from armbench.options import MachineOptions


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["openvino", "mnn"])
@pytest.mark.parametrize(("board", "half"), [("pi4", "f32"), ("pi5", "f16")])
def test_lenet_passes_and_f16_is_arithmetic_only_where_the_core_has_it(runtime, board, half):
    host = virtual(board)
    assert not set_up(MachineOptions(host=host), [runtime]).skipped
    whole, halved = (armbench.run("lenet", host=host, runtime=runtime, type=type) for type in ("f32", "f16"))
    for result, precision in ((whole, "f32"), (halved, half)):
        assert result.status == "ok" and result.check.passed, (result.error, result.check)
        assert result.config.precision == precision
    assert (halved.counters.instructions < 0.9 * whole.counters.instructions) == (half == "f16")
