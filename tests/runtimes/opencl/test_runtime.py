"""What plans hold, and what the worker reports of devices, caches and time."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from opencl_cases import (
    SAME,
    answers,
    apply,
    check,
    conv,
    dense,
    device,
    given,
    graph_of,
    loaded,
    planned,
    target,
    worker,
)

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.runtimes.opencl.planner import write_plan
from armbench.runtimes.opencl.tuner import Tuning
from armbench.support.errors import UnsupportedError, UsageError
from armbench.worker.adapter import Facts, Unavailable


def kernels(plan, layer):
    return [launch["kernel"] for launch in plan["launches"] if launch["layer"] == layer]


def in_a_fresh_process(code, **environment):
    code = f"from armbench.runtimes.opencl.adapter import *\nfrom armbench.worker.adapter import *\n{code}"
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment, text=True).strip()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (None, ["winograd", "gemm", "direct"]),
        ("default", ["winograd", "direct", "direct"]),
        ("direct", ["direct", "direct", "direct"]),
        ("gemm", ["gemm", "gemm", "gemm"]),
        ("winograd", ["winograd", "winograd", "direct"]),
    ],
)
def test_each_layer_records_the_method_whose_kernels_it_runs(method, expected):
    x = conv(given(1, 3, 16, 16), 16, (1, 1), "1x1")
    x = conv(conv(conv(x, 16, name="wide", pads=SAME), 2, name="hinted", method="gemm"), 4, (5, 5), "5x5")
    plan = planned(graph_of(dense(conv(x, 4, name="each", groups=4), 3, "fc")), method)
    methods = dict(zip(("wide", "hinted", "5x5"), expected, strict=True))
    assert plan["layer_methods"] == methods | {"1x1": "pointwise", "each": "depthwise", "fc": "dense"}
    ending = {
        "direct": ["direct"],
        "gemm": ["im2col", "gemm"],
        "winograd": ["winograd_input", "gemm", "winograd_output"],
    }
    for layer, used in methods.items():
        assert kernels(plan, layer) == ending[used]


def test_a_chain_of_residual_blocks_is_one_launch_each_in_a_few_buffers():
    x = apply(ops.Transpose(ops.TO_NCHW), given(1, 5, 5, 8))
    for _ in range(10):
        x = apply(ops.Unary("leaky_relu", 0.1), apply(ops.Binary("add"), conv(x, 8, (1, 1)), x))
    x = apply(ops.Concat(1), conv(x, 3, (1, 1)), conv(x, 4, (1, 1)))
    plan = planned(graph_of(apply(ops.Transpose(ops.TO_NHWC), x)))
    assert [launch["kernel"] for launch in plan["launches"]] == ["gemm"] * 12
    assert sum(buffer["position"] is None for buffer in plan["buffers"]) == 3


def test_a_gpus_work_groups_are_powers_of_two_up_to_64():
    x = conv(conv(given(1, 3, 13, 13), 11, pads=SAME), 11, groups=11)
    plan = planned(graph_of(x, apply(ops.Softmax(1), conv(x, 50, (1, 1)))))
    assert {np.prod(launch["group"]) for launch in plan["launches"]} <= {4, 8, 16, 32, 64}


def test_a_plan_is_the_same_each_time_and_names_stay_out_of_its_source():
    name = '*/ "é" -DROWS=0\n#error'
    files = []
    for _ in range(2):
        plan = planned(graph_of(conv(given(1, 2, 5, 5), 3, name=name)))
        files.append(Path("model.plan").read_bytes())
    assert files[0] == files[1]
    assert plan["layer_methods"] == {name: "direct"}
    assert "#error" not in json.dumps([plan["sources"], [launch["options"] for launch in plan["launches"]]])


def test_planning_holds_one_layer_of_weights_at_a_time():
    x, layer_bytes = given(1, 2048), 4 * 2048 * 2048
    for _ in range(6):
        weights = ops.Constant((2048, 2048), lambda: np.ones((2048, 2048), np.float32), lambda: "ones", "synthetic")
        x = apply(ops.Dense(), x, Node(weights))
    tracemalloc.start()
    write_plan(graph_of(x), Path("model.plan"), target(), None, Tuning())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert layer_bytes < peak < 2 * layer_bytes


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_buffer_bytes": 20_000}, "the layer 'big' needs a buffer of 25,664 bytes, but the largest on Mali-G610"),
        ({"memory_bytes": 40_000}, "the model needs 0.1 MB on Mali-G610"),
    ],
)
def test_a_model_past_the_devices_limits_is_refused_and_leaves_no_file(limits, message):
    with pytest.raises(UnsupportedError, match=message):
        planned(graph_of(conv(given(1, 2, 10, 10), 64, (1, 1), "big")), **limits)
    assert not list(Path().iterdir())


def test_an_unknown_method_is_refused():
    with pytest.raises(UsageError, match="no convolution method 'fft'"):
        planned(graph_of(dense(given(1, 3), 2)), "fft")


@pytest.mark.parametrize(
    ("fp16", "method", "used", "arithmetic"),
    [
        (False, None, "winograd", ["float32"]),
        (True, None, "direct", ["float16"]),
        (True, "winograd", "winograd", ["float16", "float32"]),
    ],
)
def test_winograd_stays_in_floats_and_so_must_be_asked_for_among_halves(fp16, method, used, arithmetic):
    graph = graph_of(conv(conv(given(1, 16, 16, 16), 16, name="wide", pads=SAME), 4, (1, 1)))
    plan = planned(graph, method, "f16", fp16=fp16)
    assert (plan["layer_methods"]["wide"], plan["arithmetic"]) == (used, arithmetic)


def test_f16_halves_the_weights_on_the_device():
    graph = graph_of(dense(given(1, 100), 10))
    plans = [planned(graph, None, precision) for precision in ("f32", "f16")]
    assert [sum(b["size"] for b in plan["buffers"] if b["position"] is not None) for plan in plans] == [4040, 2020]


def test_a_device_is_chosen_by_number_kind_or_name():
    for facts in worker().devices(None):
        assert worker().devices(str(facts["index"]))[0] == json.loads(json.dumps(facts))
        assert worker().devices(facts["type"].upper())[0]["type"] == facts["type"]
        assert worker().devices(f" {facts['name'].swapcase()} ")[0]["name"] == facts["name"]
    for choice in ("no such thing", "99"):
        with pytest.raises(Unavailable, match=f"no OpenCL device matches '{choice}'. This machine has 0: "):
            worker().devices(choice)


def test_a_gpu_is_preferred_and_a_software_renderer_is_not_one(monkeypatch):
    types, real = worker().cl.device_type, worker().cl.get_platforms()[0].get_devices()[0]

    class Renamed:
        def __init__(self, name, type):
            self.name, self.type = name, type

        def __getattr__(self, fact):
            return getattr(real, fact)

    found = [Renamed("llvmpipe (LLVM 15.0.6, 128 bits)", types.GPU), Renamed("Mali-G610", types.GPU | types.DEFAULT)]
    monkeypatch.setattr("armbench.runtimes.opencl.adapter.session._usable", lambda: found)
    assert [(facts["index"], facts["type"]) for facts in worker().devices(None)] == [(1, "gpu"), (0, "cpu")]
    assert worker().devices("llvm")[0]["index"] == 0


def test_without_a_platform_there_are_no_devices(request):
    worker()
    request.getfixturevalue("no_opencl")  # only now, or this process would never find a driver
    assert in_a_fresh_process("print(devices(None))") == "[]"


@pytest.mark.parametrize("earlier", ["", "devices(None)"])
def test_a_cpu_device_uses_the_threads_asked_for(earlier):
    if device()["type"] != "cpu":
        pytest.skip("the default device is not a CPU")
    x = given(1, 3)
    loaded(graph_of(apply(ops.Binary("add"), x, x)))
    code = f"""{earlier}
runtime = Model("model.plan", Settings(threads=1, cache={os.environ["ARMBENCH_CACHE"]!r}))
runtime.set_inputs(dict(x0=[[1, 2, 3]]))
runtime.infer()
print(runtime.describe().threads, runtime.outputs()["y0"])"""
    assert in_a_fresh_process(code, POCL_MAX_PTHREAD_COUNT="2") == "1 [[2. 4. 6.]]"


def test_the_kernel_cache_is_reported_and_survives_damage():
    graph = graph_of(dense(given(1, 3), 2, "fc"))
    config = loaded(graph, cache="my cache").describe()
    assert config == Facts(
        kernels="armbench",
        precision="f32",
        threads=device()["compute_units"] if device()["type"] == "cpu" else 0,
        device=device()["name"],
        device_type=device()["type"],
        kernel_cache_warm=False,
        layer_methods={"fc": "dense"},
        tuned=False,
    )
    assert loaded(graph, cache="my cache").describe().kernel_cache_warm
    [binary] = Path("my cache").glob("*/*")
    binary.write_bytes(binary.read_bytes()[:200])
    assert [loaded(graph, cache="my cache").describe().kernel_cache_warm for _ in range(2)] == [False, True]
    assert not loaded(graph, cache="model.plan").describe().kernel_cache_warm  # A file cannot hold a cache.


def test_a_profile_has_each_layer_once_for_each_inference():
    x = apply(ops.Pool("max", (2, 2)), conv(given(1, 4, 9, 9), 8, name="conv"), name="pool")
    graph = graph_of(dense(x, 3, "fc"))
    runtime = loaded(graph, "winograd", profile=True)
    answers(runtime, {"x0": np.ones((1, 4, 9, 9))})
    steps = runtime.profile(2)
    assert [(step.name, step.operator) for step in steps] == [
        ("conv", "Conv"),
        ("pool", "MaxPool"),
        ("fc", "Dense"),
    ] * 2
    assert all(step.seconds > 0 and step.bound.seconds > 0 for step in steps)
    assert steps[0].bound.seconds < steps[0].seconds
    assert check(graph, "winograd").profile(1) is None
