"""YOLOX-nano: what `eval` on a detector adds to bare inference on one thread, in time and in memory."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from common import HERE, PROGRAMS, Bare, in_turns, report, report_ratio, scratch_folder

import armbench

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
from data_files import DATA

MODEL, COCO = str(DATA / "modern/yolox_nano.onnx"), DATA / "coco50"
FEW, MANY = 50, 300
KEPT_BYTES = 10_000  # for each picture, whose output is 1,200,000 bytes


def make_dataset():
    """The 50 pictures, each listed many times."""
    coco = json.loads((COCO / "instances.json").read_text())
    copies = [10**7 * number for number in range(2 * MANY // FEW)]
    pictures = [{**one, "id": one["id"] + copy} for copy in copies for one in coco["images"]]
    kept = [{name: one[name] for name in ("image_id", "category_id", "bbox", "iscrowd")} for one in coco["annotations"]]
    objects = [{**one, "image_id": one["image_id"] + copy} for copy in copies for one in kept]
    Path("set.json").write_text(json.dumps(coco | {"images": pictures, "annotations": objects}))
    Path("images").symlink_to(COCO / "images")


def eval_seconds():
    """The time that more pictures add, their share of working out mAP too. It leaves out setup, as the peer does."""
    times = []
    for limit in (FEW, MANY):
        start = time.perf_counter()
        armbench.evaluate(MODEL, "set.json", task="detect:yolox", threads=1, limit=limit)
        times.append(time.perf_counter() - start)
    return times[1] - times[0]


def bare_seconds(bare):
    bare.time(MANY - FEW)
    return bare.total_s


def eval_peak_bytes(limit):
    """The larger of the parent's and the worker's."""
    options = ["--task", "detect:yolox", "--dataset", "set.json", "--threads", "1", "--limit", str(limit)]
    process = subprocess.Popen([PROGRAMS / "armbench", "eval", MODEL, *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024


def main():
    if not COCO.exists():
        sys.exit(print(f"left out: it needs the test data in {DATA}"))
    with scratch_folder():
        make_dataset()
        eval_peak_bytes(1)  # fills the cache
        small, large = eval_peak_bytes(2 * FEW), eval_peak_bytes(2 * MANY)
        each = (large - small) / (2 * MANY - 2 * FEW)
        report(
            "a detector's eval: peak memory for each further picture",
            f"{each / 1e3:.1f} kB",
            each <= KEPT_BYTES,
            "<= 10 kB",
        )
        armbench.evaluate(MODEL, "set.json", task="detect:yolox", threads=1, limit=1)  # imports what it needs
        with Bare(MODEL, 1) as bare:
            ratios = in_turns(eval_seconds, partial(bare_seconds, bare), 4)
        report_ratio("a detector's eval over bare inference, one thread", ratios, 1.25)


if __name__ == "__main__":
    main()
