"""MobileNetV2 on one thread in each runtime, over a bare loop on that runtime's own API, and over `benchmark_app`.

    runtime_overhead.py [RUNTIME...]

ExecuTorch needs what tests/helpers/pte_files.py needs, and is left out without it.
"""

import json
import os
import re
import statistics
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from common import HERE, in_turns, job_for, report_ratio, scratch_folder

RUNTIMES = ("litert", "onnxruntime", "openvino", "ncnn", "mnn", "executorch")
PAIRS, ROUNDS, RUNS = 8, 8, 10
APP_PAIRS, APP_RUNS = 12, 100
# The program that OpenVINO installs would import its telemetry.
BENCHMARK_APP = (
    "import sys; sys.modules['openvino_telemetry'] = None; import openvino.tools.benchmark.main as m; m.main()"
)


@contextmanager
def bare_loop(python, runtime, path):
    """Yields a function that gives the median of so many runs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, HERE / "bare_vendor.py", runtime, path], text=True, bufsize=1, **pipes) as process:

        def median_of(count):
            print(count, file=process.stdin)
            return next(float(line.split()[1]) for line in process.stdout if line.startswith("median"))

        median_of(RUNS)
        yield median_of


def over_a_bare_loop(runtime, model="mobilenet_v2", python=sys.executable):
    def one_pair_of_processes():
        with job.start() as ours, bare_loop(python, runtime, job.artifact.path) as bare:
            ours.time(0, RUNS)
            return statistics.median(in_turns(lambda: ours.time(0, RUNS).median, partial(bare, RUNS), ROUNDS))

    with job_for(model, runtime=runtime, threads=1, python=python) as job:
        ratios = [one_pair_of_processes() for _ in range(PAIRS)]
    report_ratio(f"MobileNetV2 over a bare loop, {runtime}", ratios, 1.02)


def over_benchmark_app():
    def ours():
        with job.start() as instance:
            return instance.time(0, APP_RUNS).median

    def peer():
        flags = f"-api sync -hint none -nthreads 1 -nstreams 1 -pin NO -infer_precision f32 -niter {APP_RUNS}".split()
        command = [sys.executable, "-c", BENCHMARK_APP, "-m", job.artifact.path, "-load_config", "mode.json", *flags]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return float(re.search(r"Median: +([\d.]+) ms", printed)[1]) / 1000

    Path("mode.json").write_text(json.dumps({"CPU": {"EXECUTION_MODE_HINT": "ACCURACY"}}))
    with job_for("mobilenet_v2", runtime="openvino", threads=1) as job:
        report_ratio("MobileNetV2 over OpenVINO's benchmark_app", in_turns(ours, peer, APP_PAIRS), 1.03)


def executorch_over_a_bare_loop():
    sys.path.append(str(HERE.parent / "tests" / "helpers"))
    import pytest
    from pte_files import built_in_pte, executorch_python

    try:
        python, model = executorch_python(), built_in_pte("mobilenet_v2")
    except (pytest.skip.Exception, pytest.fail.Exception) as absence:
        print(f"executorch is left out: {absence}")
    else:
        over_a_bare_loop("executorch", model, python)


def main(runtimes):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # both sides of every pair run on the same core
    with scratch_folder():
        for runtime in runtimes:
            executorch_over_a_bare_loop() if runtime == "executorch" else over_a_bare_loop(runtime)
        if "openvino" in runtimes:
            over_benchmark_app()


if __name__ == "__main__":
    main(sys.argv[1:] or RUNTIMES)
