"""The sweep that names nothing, beside an exhaustive measurement of its rows: YOLOX-nano on 50 pictures, cold caches.

The exhaustive measurement gives every row a `run`, and every file an `eval`, each with its default effort. Its best row
is the fastest whose quality passes. `compare` then times the two choices in turns.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time

from common import HERE, report, report_ratio, scratch_folder

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
from data_files import DATA

MODEL, DATASET = [str(DATA / "modern/yolox_nano.onnx"), "--task", "detect:yolox"], str(DATA / "coco50")


def armbench(*words):
    done = subprocess.run([sys.executable, "-m", "armbench", *words, "--json"], capture_output=True)
    return json.loads(done.stdout)


def from_cold(work, *arguments):
    """What it gives, and its seconds."""
    os.environ["ARMBENCH_CACHE"] = tempfile.mkdtemp(dir=os.getcwd())
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def without(flag, words):
    place = words.index(flag)
    return words[:place] + words[place + 2 :]


def exhaustive(commands):
    rows = {command: shlex.split(command)[2:] for command in commands}
    set_aside = next(words[words.index("--set-aside") :][:2] for words in rows.values() if "--set-aside" in words)
    passes, seconds = {}, {}
    for command, words in rows.items():
        file = tuple(without("--threads", words))
        if file not in passes:
            scored = armbench("eval", *file, "--dataset", DATASET, *set_aside)
            passes[file] = scored["status"] == "ok" and scored["gate"] != "failed"
        timed = armbench("run", *words)
        if passes[file] and timed["status"] == "ok":
            seconds[command] = timed["test_s"]["median"]
    return min(seconds, key=seconds.get)


def trial():
    swept, sweep_s = from_cold(armbench, "sweep", *MODEL, "--dataset", DATASET, "--fresh")
    commands, chosen = [entry["command"] for entry in swept["entries"]], swept["best"]["command"]
    best, exhaustive_s = from_cold(exhaustive, commands)
    ratio = 1 if best == chosen else armbench("compare", best, chosen, "--processes", "15")["comparisons"][0]["ratio"]
    print(f"{len(commands)} rows. The sweep took {sweep_s:.0f} s, and chose {chosen.partition('yolox ')[2]}")
    print(f"    The exhaustive measurement took {exhaustive_s:.0f} s, and found {best.partition('yolox ')[2]}")
    return ratio, sweep_s / exhaustive_s


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=3)
    trials = parser.parse_args().trials
    with scratch_folder():
        latencies, times = zip(*(trial() for _ in range(trials)), strict=True)
    worst = max(latencies)
    report("The sweep's choice over the exhaustive best, at worst", f"{worst:.3f}x", worst <= 1.03, "<= 1.03x")
    report_ratio("Its time over the exhaustive measurement's", times, 0.333)


if __name__ == "__main__":
    main()
