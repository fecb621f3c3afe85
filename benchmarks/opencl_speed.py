"""The `opencl` runtime against onnxruntime on the same cores, and against tinygrad on the same OpenCL device.

Needs pyopencl, tinygrad, and PoCL as the only OpenCL platform. Model names on the command line limit the run.
"""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from common import job_for

import armbench
from armbench.measure.job import Job
from armbench.support.errors import require

# The most of onnxruntime's time that each model may take.
ONNXRUNTIME_TARGETS = {"vgg16": 1.0, "resnet50": 1.5, "mobilenet_v1": 2.0, "lenet": None}
TINYGRAD_TARGET, UNTUNED_TARGET, VGG_TUNING_TARGET_S = 1 / 3, 1.5, 300
SETS, ROUNDS, BLOCK_S = 3, 5, 0.2

Row = tuple[str, float, float | None, str]  # what, figure, target, detail


def tinygrad_model(name: str, inputs: dict[str, np.ndarray], folder: Path) -> tuple[Callable[[], object], np.ndarray]:
    """One inference, compiled by tinygrad's JIT with its default settings, and its answer."""
    tinygrad = require("tinygrad", "tinygrad", "this benchmark")
    from tinygrad.nn.onnx import OnnxRunner

    runner = OnnxRunner(armbench.export(name, folder / f"{name}.onnx")[0]).to("CL")
    tensors = {key: tinygrad.Tensor(np.ascontiguousarray(x), device="CL").realize() for key, x in inputs.items()}
    jitted = tinygrad.TinyJit(lambda **feeds: next(iter(runner(feeds).values())).realize())

    def infer() -> object:
        output = jitted(**tensors)
        tinygrad.Device["CL"].synchronize()
        return output

    return infer, [infer() for _ in range(3)][-1].numpy()  # The third run is the first that the JIT replays.


def block(infer: Callable[[], object]) -> float:
    samples: list[float] = []
    while sum(samples) < BLOCK_S:
        start = time.perf_counter()
        infer()
        samples.append(time.perf_counter() - start)
    return median(samples)


def against_tinygrad(job: Job, name: str, folder: Path) -> Row:
    inputs = job.subject.inputs
    infer, theirs = tinygrad_model(name, inputs, folder)
    with job.start() as instance:
        [ours] = instance.outputs().values()
        np.testing.assert_allclose(theirs, ours, atol=1e-3 * ours.max(), err_msg="tinygrad's answer is not ours")
        rounds = [(instance.time(BLOCK_S, 1).median, block(infer)) for _ in range(ROUNDS)]
    ours_s, theirs_s = np.median(rounds, axis=0)
    return "tuned / tinygrad", median(a / b for a, b in rounds), TINYGRAD_TARGET, both(ours_s, theirs_s)


def both(first_s: float, second_s: float) -> str:
    return f"{first_s * 1e3:.4g} ms / {second_s * 1e3:.4g} ms"


def rows(name: str, folder: Path) -> Iterator[Row]:
    tuner_file = str(folder / f"{name}.json")
    start = time.perf_counter()
    with job_for(name, runtime="opencl", enable_tuner=True, tuner_file=tuner_file):
        tuning_s = time.perf_counter() - start
    target_s = VGG_TUNING_TARGET_S if name == "vgg16" else None
    yield "seconds to tune", tuning_s, target_s, "with compiling and planning"

    untuned = f"{name} --runtime opencl"
    lines = f"{untuned} --tuner-file {shlex.quote(tuner_file)}", f"{name} --runtime onnxruntime", untuned
    report = armbench.compare(*lines, processes=SETS, results=str(folder / "results"))
    if report.status != "ok":
        raise SystemExit(f"{name}: {report.status}: {report.error}")
    config = report.results[0].config
    if config.device_type != "cpu" or config.threads != report.results[1].config.threads:
        raise SystemExit(f"{config.device} does not run on the same cores as onnxruntime")
    tuned_s, onnxruntime_s, untuned_s = (result.test_s.median for result in report.results)
    theirs, defaults = (comparison.ratio for comparison in report.comparisons)
    detail = f"{both(tuned_s, onnxruntime_s)}, {config.threads} threads of {config.device}"
    yield "tuned / onnxruntime", 1 / theirs, ONNXRUNTIME_TARGETS[name], detail
    yield "untuned / tuned", defaults, UNTUNED_TARGET, both(untuned_s, tuned_s)
    with job_for(name, runtime="opencl", tuner_file=tuner_file) as job:
        yield against_tinygrad(job, name, folder)


def main() -> None:
    print(f"{'model':14}{'what':21}{'figure':>8}{'at most':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ARMBENCH_CACHE=f"{scratch}/cache", POCL_CACHE_DIR=f"{scratch}/pocl", DEV="CL")
        for name in sys.argv[1:] or ONNXRUNTIME_TARGETS:
            for what, figure, target, detail in rows(name, Path(scratch)):
                verdict = f"{target:9.3g}  {'met' if figure <= target else 'MISSED':8}" if target else " " * 19
                print(f"{name:14}{what:21}{figure:8.3g}{verdict}{detail}", flush=True)


if __name__ == "__main__":
    main()
