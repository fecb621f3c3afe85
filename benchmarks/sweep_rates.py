"""How often `sweep` and a fine `compare` are right under a load that comes and goes, beside the first release.

python benchmarks/sweep_rates.py [--trials 40] [--folder DIR] [lead] [equal] [fine] [speed]

All four take about three hours. With --folder, each trial is kept there, and the same command goes on from the last.
"""

import argparse
import contextlib
import functools
import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import HERE, report, report_ratio, scratch_folder
from compare_rates import CONVOLUTIONS

FIRST_RELEASE = "de91ca2"
CANDIDATES = 12
LOAD = """
import random, time
while True:
    end = time.monotonic() + random.uniform(0.5, 4)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0.5, 4))
"""


def install_first_release():
    if Path("release").exists():
        return
    archive = subprocess.check_output(["git", "-C", HERE.parent, "archive", "--prefix=source/", FIRST_RELEASE])
    subprocess.run(["tar", "-x"], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", "release", "./source"], check=True)


def armbench(*words, release=False):
    """The command's JSON, and its seconds."""
    environment = os.environ | ({"PYTHONPATH": os.path.abspath("release")} if release else {})
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "armbench", *words, "--json"], capture_output=True, env=environment)
    return json.loads(done.stdout), time.perf_counter() - start


@contextlib.contextmanager
def coming_and_going_load():
    with subprocess.Popen([sys.executable, "-c", LOAD]) as load:
        try:
            yield
        finally:
            load.kill()


def model(name, convolutions):
    Path(name).write_text(CONVOLUTIONS.format(count=convolutions))
    return name


def trials_of(name, count, **sides):
    """What each side gave in each trial. They take turns, after a trial that only fills the cache."""
    log = Path(f"{name}.jsonl")
    log.touch()
    while len(lines := log.read_text().splitlines()) <= count:
        outcomes = {side: sides[side]() for side in random.sample(list(sides), len(sides))}
        with log.open("a") as file:
            print(json.dumps(outcomes), file=file)
    return [json.loads(line) for line in lines[1 : count + 1]]


def tally(trials, side, wanted):
    return sum(trial[side]["finding"] in wanted for trial in trials)


def time_ratios(trials, peer):
    return [trial["ours"]["seconds"] / trial[peer]["seconds"] for trial in trials]


def sweep(models, finding, release=False):
    line = ["sweep", *random.sample(models, len(models)), "--runtime", "litert", "--threads", "1", "--fresh"]
    answer, seconds = armbench(*line, release=release)
    return {"finding": finding(answer), "seconds": seconds}


def lead(count):
    def winner(answer):
        return answer["best"]["command"].split()[2]

    models = [model("best.py", 19), *(model(f"other{n}.py", 20) for n in range(CANDIDATES - 1))]
    trials = trials_of("lead", count, ours=lambda: sweep(models, winner), release=lambda: sweep(models, winner, True))
    hits, their_hits = (tally(trials, side, ["best.py"]) for side in ("ours", "release"))
    figure = f"{hits} of {count} (release: {their_hits})"
    report("A lead of 5% among 12 is picked", figure, hits >= 0.95 * count, ">= 95%")
    report_ratio("Its time over the release's", time_ratios(trials, "release"), 1)


def equal(count):
    def none_is_tied(answer):
        return not any(entry["tied"] for entry in answer["entries"])

    def is_confirmed(answer):
        return answer["best"]["confirmation"]["comparisons"][0]["verdict"] in ("faster", "slower")

    models = [model(f"equal{n}.py", 20) for n in range(CANDIDATES)]
    trials = trials_of(
        "equal", count, ours=lambda: sweep(models, none_is_tied), release=lambda: sweep(models, is_confirmed, True)
    )
    claims, their_claims = (tally(trials, side, [True]) for side in ("ours", "release"))
    figure = f"{claims} of {count} (release: {their_claims})"
    report("A sole winner is claimed among 12 equals", figure, claims <= 0.05 * count, "<= 5%")


def compare_with_100(convolutions, release=False):
    models = [model(f"conv{count}.py", count) for count in (100, convolutions)]
    answer, seconds = armbench("compare", *models, "--margin", "0.5%", "--threads", "1", release=release)
    return {"finding": answer["comparisons"][0]["verdict"], "seconds": seconds}


def fine(count):
    def trials_with(convolutions):
        compare = functools.partial(compare_with_100, convolutions)
        return trials_of(f"fine{convolutions}", count, ours=compare, release=functools.partial(compare, True))

    def found_in_time(side):
        return sum(trial[side]["finding"] == "slower" and trial[side]["seconds"] <= 20 for trial in trials)

    trials = trials_with(101)
    hits = found_in_time("ours")
    figure = f"{hits} of {count} (release: {found_in_time('release')})"
    report("101 convolutions against 100 are called slower within 20 s", figure, hits >= 0.8 * count, ">= 80%")
    seconds = [trial["ours"]["seconds"] for trial in trials]
    print(f"    They took {statistics.fmean(seconds):.1f} s on average, and {max(seconds):.1f} s at most.")
    alarms, their_alarms = (tally(trials_with(100), side, ["slower", "faster"]) for side in ("ours", "release"))
    figure = f"{alarms} of {count} (release: {their_alarms})"
    report("100 against 100 are called different", figure, alarms <= 0.05 * count, "<= 5%")


def speed(count):
    line = ["sweep", "mobilenet_v2", "--runtime", "all", "--threads", "1,2", "--type", "f32,int8", "--fresh"]
    rows = [entry["command"].split()[1:] for entry in armbench(*line)[0]["entries"] if entry["result"]]
    trials = trials_of(
        "speed",
        count,
        ours=lambda: {"seconds": armbench(*line)[1]},
        alone=lambda: {"seconds": sum(armbench(*row)[1] for row in rows)},
    )
    report_ratio(f"A sweep of MobileNetV2 over its {len(rows)} rows run one by one", time_ratios(trials, "alone"), 0.5)


def main():
    parts = {part.__name__: part for part in (lead, equal, fine, speed)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--folder")
    asked = parser.parse_args()
    with scratch_folder(asked.folder):
        install_first_release()
        with coming_and_going_load():
            for name in asked.parts:
                parts[name](asked.trials)


if __name__ == "__main__":
    main()
