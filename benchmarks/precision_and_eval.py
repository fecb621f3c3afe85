"""ResNet-18: int8 against f32, and what `eval` adds to bare inference, in time and in memory."""

import os
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import PROGRAMS, RUNTIMES, Bare, in_turns, job_for, report, report_ratio, scratch_folder
from PIL import Image

import armbench

IMAGES = 200


def make_dataset():
    """JPEGs of ImageNet's usual size and weight (500x375, about 100 kB), each listed many times."""
    random = np.random.default_rng(0)
    for index in range(50):
        shapes = np.asarray(Image.fromarray(random.integers(0, 256, (30, 40, 3), np.uint8)).resize((500, 375)))
        Image.fromarray((shapes + random.normal(0, 9, shapes.shape)).clip(0, 255).astype(np.uint8)).save(
            f"{index}.jpg", quality=92
        )
    Path("list.txt").write_text("".join(f"{index % 50}.jpg {index % 1000}\n" for index in range(10 * IMAGES)))


def eval_seconds(runtime):
    """The time that IMAGES more pictures add, which leaves out setup, as the bare figure does."""
    times = []
    for limit in (1, 1 + IMAGES):
        start = time.perf_counter()
        armbench.evaluate("resnet18", "list.txt", runtime=runtime, limit=limit)
        times.append(time.perf_counter() - start)
    return times[1] - times[0]


def bare_seconds(bare):
    bare.time(IMAGES)
    return bare.total_s


def eval_peak_bytes(limit):
    """The larger of the parent's and the worker's."""
    command = [PROGRAMS / "armbench", "eval", "resnet18", "--dataset", "list.txt", "--limit", str(limit)]
    return os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2].ru_maxrss


def main():
    with scratch_folder():
        make_dataset()
        subprocess.run([PROGRAMS / "armbench", "run", "resnet18", "--once"], capture_output=True, check=True)
        small, large = eval_peak_bytes(IMAGES), eval_peak_bytes(10 * IMAGES)
        report_ratio("eval's peak memory for ten times the pictures", [large / small], 1.05)
        for runtime in RUNTIMES:
            lines = ["resnet18", "resnet18 --type int8 --quantiser vendor", "resnet18 --type int8 --keep-float conv1"]
            for line, int8 in zip(
                lines[1:], armbench.compare(*lines, runtime=runtime, processes=9).comparisons, strict=True
            ):
                figure = f"{int8.ratio:.3f}x ({int8.ci95[0]:.3f} to {int8.ci95[1]:.3f})"
                report(f"{line} over f32, {runtime}", figure, int8.verdict == "faster", "faster")
            with job_for("resnet18", runtime=runtime) as job, Bare(job.artifact.path, job.backend.threads) as bare:
                ratios = in_turns(partial(eval_seconds, runtime), partial(bare_seconds, bare), 7)
            report_ratio(f"eval over bare inference, {runtime}", ratios, 1.2)


if __name__ == "__main__":
    main()
