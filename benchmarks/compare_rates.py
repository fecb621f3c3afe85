"""How often `compare` is right, with default settings, beside two runs of litert-benchmark one after the other.

python benchmarks/compare_rates.py [TRIALS]
"""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from common import PROGRAMS, report, scratch_folder

MARGIN = 1.02
CONVOLUTIONS = """from armbench.frontend import *

def build(data_path, batch_size):
    graph = Stream(0, "convolutions")
    graph << InputLayer(TensorDescriptor(TensorShape(28, 28, 32, batch_size)), get_input_accessor(""))
    for _ in range({count}):
        graph << ConvolutionLayer(3, 3, 32, DummyAccessor(), DummyAccessor(), PadStrideInfo(1, 1, 1, 1))
    return graph << OutputLayer(get_output_accessor(""))
"""


def ours(first, second):
    start = time.perf_counter()
    done = subprocess.run([PROGRAMS / "armbench", "compare", first, second, "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)["comparisons"][0]["verdict"], time.perf_counter() - start


def peer(first, second):
    """It has no verdict of its own, so it gets ours: a difference of medians beyond the same margin."""
    medians = []
    for model in (first, second):
        command = [PROGRAMS / "litert-benchmark", "--model", f"{Path(model).stem}.tflite", "--result_json", "peer.json"]
        subprocess.run(command, capture_output=True, check=True)
        medians.append(float(re.search(r'"[^"]*median[^"]*": *([\d.e-]+)', Path("peer.json").read_text())[1]))
    ratio = medians[1] / medians[0]
    return "slower" if ratio > MARGIN else "faster" if ratio < 1 / MARGIN else "same"


def main(trials=40):
    with scratch_folder():
        for count in (20, 21):
            Path(f"conv{count}.py").write_text(CONVOLUTIONS.format(count=count))
        for model in ("lenet", "conv20.py", "conv21.py"):
            subprocess.run(
                [PROGRAMS / "armbench", "export", model, "-o", f"{Path(model).stem}.tflite"],
                check=True,
                capture_output=True,
            )
        durations = []
        for what, pair, counted, meets, target in (
            (
                "LeNet against itself called faster or slower",
                ("lenet", "lenet"),
                ("faster", "slower"),
                (0.05).__ge__,
                "<= 5%",
            ),
            (
                "21 convolutions against 20 called slower",
                ("conv20.py", "conv21.py"),
                ("slower",),
                (0.9).__le__,
                ">= 90%",
            ),
        ):
            verdicts, peer_verdicts = Counter(), Counter()
            for _ in range(trials):
                verdict, seconds = ours(*pair)
                verdicts[verdict] += 1
                peer_verdicts[peer(*pair)] += 1
                durations.append(seconds)
            hits, peer_hits = (sum(tally[verdict] for verdict in counted) for tally in (verdicts, peer_verdicts))
            report(what, f"{hits} of {trials} (peer: {peer_hits})", meets(hits / trials), target)
            print(f"    armbench: {dict(verdicts)}; litert-benchmark: {dict(peer_verdicts)}", flush=True)
        figure = f"{max(durations):.1f} s (mean {sum(durations) / len(durations):.1f} s)"
        report("the longest comparison", figure, max(durations) <= 15, "<= 15 s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
