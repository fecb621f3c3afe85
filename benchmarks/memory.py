"""VGG16's memory: while exporting, in the parent while timing, and in the worker beside a bare runtime."""

import contextlib
import json
import os
import subprocess
import time

import psutil
from common import PROGRAMS, RUNTIMES, Bare, report, report_ratio, scratch_folder

WEIGHTS_BYTES = 4 * 138_357_544


def peak_bytes(*arguments):
    process = subprocess.Popen([PROGRAMS / "armbench", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def run_watching_the_parent(runtime):
    """The result, and the most that the parent held while it had a timing worker beside its monitor."""
    command = [PROGRAMS / "armbench", "run", "vgg16", "--runtime", runtime, "--processes", "2", "--runs", "3", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        parent, held = psutil.Process(process.pid), 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                held = max(held, parent.memory_info().rss * (len(parent.children()) > 1))
            time.sleep(0.02)
        return json.load(process.stdout), held


def main():
    with scratch_folder():
        peak_bytes("export", "vgg16", "-o", "weights")
        for runtime, path in zip(RUNTIMES, ("vgg16.tflite", "vgg16.onnx"), strict=True):
            for source in ("weights", "synthetic"):
                peak = peak_bytes("export", "vgg16", "--data", source, "--no-check", "-o", path)
                report_ratio(f"exporting {path} (--data {source}): peak over the weights", [peak / WEIGHTS_BYTES], 2)
            result, held = run_watching_the_parent(runtime)
            report(f"the parent while timing, cold cache, {runtime}", f"{held / 1e6:.0f} MB", held < 150e6, "< 150 MB")
            with Bare(path, result["config"]["threads"]) as bare:
                bare.time(4)
            report_ratio(f"the worker's peak over a bare {runtime}", [result["peak_rss_bytes"] / bare.peak_bytes], 1.1)


if __name__ == "__main__":
    main()
