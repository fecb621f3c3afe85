"""YOLOX-nano: how long --keep-float auto searches, and the mixed model's time beside f32's and plain int8's."""

import shlex
import sys
import time

from common import HERE, RUNTIMES, report, scratch_folder

import armbench

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
from data_files import DATA

MODEL, PICTURES = DATA / "modern/yolox_nano.onnx", DATA / "coco50/instances.json"
TASK = "detect:yolox"


def search_seconds():
    """On the clock and on the CPU, with the writing of the file."""
    start, cpu_start = time.perf_counter(), time.process_time()
    armbench.export(MODEL, "mixed.onnx", task=TASK, type="int8", calibration=PICTURES, keep_float="auto")
    return time.perf_counter() - start, time.process_time() - cpu_start


def compare_on(runtime):
    """The check is off because plain int8 fails it, and a wrong answer gets no ratio."""
    f32 = shlex.quote(str(MODEL))
    int8 = f"{f32} --type int8 --calibration {shlex.quote(str(PICTURES))}"
    options = {"task": TASK, "runtime": runtime, "threads": 1, "processes": 9, "no_check": True}
    found = armbench.compare(f32, int8, f"{int8} --keep-float auto", **options)
    share = found.results[-1].quantisation.int8_share
    for name, one in zip(("plain int8", f"mixed ({share:.0%} in int8)"), found.comparisons, strict=True):
        print(f"{f'{name} over f32, {runtime}':<62} {one.ratio:.3f}x ({one.ci95[0]:.3f} to {one.ci95[1]:.3f})")


def main():
    if not MODEL.exists():
        sys.exit(f"This needs the test data in {DATA}")
    with scratch_folder():
        first, cpu = search_seconds()
        report("the search, on 50 pictures", f"{first:.0f} s ({cpu:.0f} s of CPU)", first < 180, "< 180 s")
        again, _ = search_seconds()
        report("the same from the cache", f"{again:.1f} s", again < first / 10, "< a tenth")
        for runtime in RUNTIMES:
            compare_on(runtime)


if __name__ == "__main__":
    main()
