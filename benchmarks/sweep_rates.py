"""How often `sweep` and a fine `compare` are right under a load that comes and goes, beside the first release.

python benchmarks/sweep_rates.py [TRIALS] [lead] [equal] [fine] [speed]

With 40 trials, all four take about four hours.
"""

import contextlib
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from common import HERE, in_turns, report, report_ratio, scratch_folder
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


def both_ways(trials, words):
    """Ours and the release's, in turns, after one run of each has filled the cache."""
    outcomes = {False: [], True: []}
    for trial in range(1 + trials):
        for release in random.sample([False, True], 2):
            outcome = armbench(*words(), release=release)
            outcomes[release] += [outcome] if trial else []
    return outcomes[False], outcomes[True]


def sweep_of(models):
    return lambda: ["sweep", *random.sample(models, len(models)), "--threads", "1", "--fresh"]


def lead(trials):
    models = [model("best.py", 19), *(model(f"other{n}.py", 20) for n in range(CANDIDATES - 1))]
    ours, theirs = both_ways(trials, sweep_of(models))
    hits, their_hits = (sum("best.py" in r["best"]["command"] for r, _ in side) for side in (ours, theirs))
    report(
        "A lead of 5% among 12 is picked",
        f"{hits} of {trials} (release: {their_hits})",
        hits >= 0.95 * trials,
        ">= 95%",
    )
    report_ratio("Its time over the release's", [a[1] / b[1] for a, b in zip(ours, theirs, strict=True)], 1)


def equal(trials):
    ours, theirs = both_ways(trials, sweep_of([model(f"equal{n}.py", 20) for n in range(CANDIDATES)]))
    claims = sum(not any(entry["tied"] for entry in r["entries"]) for r, _ in ours)
    their_claims = sum(
        r["best"]["confirmation"]["comparisons"][0]["verdict"] in ("faster", "slower") for r, _ in theirs
    )
    figure = f"{claims} of {trials} (release: {their_claims})"
    report("A sole winner is claimed among 12 equals", figure, claims <= 0.05 * trials, "<= 5%")


def fine(trials):
    first, more = model("conv100.py", 100), model("conv101.py", 101)
    settings = ["--margin", "0.5%", "--budget", "18s", "--threads", "1"]
    for what, second, counted, least, most in (
        ("101 convolutions against 100 are called slower", more, ("slower",), 0.8, 1),
        ("100 against 100 are called different", first, ("slower", "faster"), 0, 0.05),
    ):
        ours, theirs = both_ways(trials, lambda second=second: ["compare", first, second, *settings])
        hits, their_hits = (sum(r["comparisons"][0]["verdict"] in counted for r, _ in side) for side in (ours, theirs))
        figure = f"{hits} of {trials} (release: {their_hits})"
        report(what, figure, least <= hits / trials <= most, f"{least:.0%} to {most:.0%}")
        longest = max(seconds for _, seconds in ours)
        report("The longest of those comparisons", f"{longest:.1f} s", longest <= 20, "<= 20 s")


def speed(trials):
    line = ["sweep", "mobilenet_v2", "--runtime", "all", "--threads", "1,2", "--type", "f32,int8", "--fresh"]
    rows = [entry["command"].split()[1:] for entry in armbench(*line)[0]["entries"] if entry["result"]]
    ratios = in_turns(lambda: armbench(*line)[1], lambda: sum(armbench(*row)[1] for row in rows), trials)
    report_ratio(f"A sweep of MobileNetV2 over its {len(rows)} rows run one by one", ratios, 0.5)


def main(trials="40", *parts):
    with scratch_folder():
        install_first_release()
        with coming_and_going_load():
            for part in (lead, equal, fine, speed):
                if not parts or part.__name__ in parts:
                    part(int(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
