"""ONNX models converted for LiteRT, against the originals on onnxruntime; and the time and memory of converting.

Names on the command line limit the run. MiniLM comes from Hugging Face, and ViT is exported once, which needs torch.
"""

import os
import statistics
import subprocess
import sys
import time
from collections import Counter

import pytest
from common import HERE, PROGRAMS, RUNTIMES, in_turns, job_for, report, report_ratio, scratch_folder

import armbench

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
import real_models
from data_files import DATA

MODELS = {
    "yolox": lambda: DATA / "modern/yolox_nano.onnx",
    "yolo11": lambda: DATA / "modern/yolo11n_random.onnx",
    "minilm": real_models.minilm,
    "vit": lambda: real_models.vit("dynamo"),
}
OPTIONS = {"minilm": {"dim": "sequence_length=128"}}
TARGET, ROUNDS, BLOCK_S = 1.1, 20, 0.25


def export_cost(path, options):
    """The seconds and the peak bytes of the whole command."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    command, start = (
        [PROGRAMS / "armbench", "export", path, *flags, "--no-check", "-o", "x.tflite"],
        time.perf_counter(),
    )
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0
    os.remove("x.tflite")
    return seconds, usage.ru_maxrss * 1024


def report_export(name, path, options, floor_bytes):
    seconds, peak = export_cost(path, options)
    report(f"{name}: time to convert", f"{seconds:.1f} s", seconds < 10, "< 10 s")
    weights = path.stat().st_size
    share = (peak - floor_bytes) / weights
    figure = f"{share:.2f}x ({peak / 1e6:.0f} MB in all)"
    report(f"{name}: memory above the floor, over {weights / 1e6:.0f} MB of weights", figure, share <= 3, "<= 3x")


def report_speed(name, path, options):
    with (
        job_for(path, runtime="litert", threads=1, **options) as ours,
        job_for(path, runtime="onnxruntime", threads=1, **options) as theirs,
        ours.start() as converted,
        theirs.start() as original,
    ):
        ratios = in_turns(lambda: converted.time(BLOCK_S, 1).median, lambda: original.time(BLOCK_S, 1).median, ROUNDS)
        delegated = converted.describe().delegated_share
    report_ratio(f"{name}: LiteRT ({delegated:.0%} in XNNPACK) over onnxruntime", ratios, TARGET)
    if statistics.median(ratios) > TARGET:
        for runtime in RUNTIMES:
            print_profile(path, runtime, options)


def print_profile(path, runtime, options):
    layers = armbench.profile(path, runtime=runtime, threads=1, runs=3, **options).profile.layers
    seconds = Counter()
    for layer in layers:
        seconds[layer.op] += layer.time_s
    print(f"  {runtime}:", ", ".join(f"{op} {1e3 * total:.1f} ms" for op, total in seconds.most_common(8)))


def main():
    with scratch_folder():
        _, floor_bytes = export_cost(DATA / "onnx/mnist.onnx", {})
        print(f"The floor, which is the memory of converting a 26 kB model: {floor_bytes / 1e6:.0f} MB")
        paths = {}
        for name in sys.argv[1:] or MODELS:
            try:
                paths[name] = MODELS[name]()
            except pytest.skip.Exception as reason:
                print(f"{name} is left out, since it {reason}")
        # Exports come first: a child's peak counts this process's own, which grows once it has loaded a model.
        for name, path in paths.items():
            report_export(name, path, OPTIONS.get(name, {}), floor_bytes)
        for name, path in paths.items():
            report_speed(name, path, OPTIONS.get(name, {}))


if __name__ == "__main__":
    main()
