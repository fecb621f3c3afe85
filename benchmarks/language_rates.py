"""SmolLM2's rates over `llama-bench`'s on the same build and file, and over a bare loop's on onnxruntime-genai.

It needs `armbench setup --runtime llama.cpp` and the extra `language-convert`. llama-bench is built once.
"""

import json
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import job_for, report, scratch_folder

import armbench
from armbench.ranking.statistics import median_interval
from armbench.runtimes.llama_cpp import building
from armbench.support import cache
from armbench.support.threads import CORES

MODEL, PAIRS, WITHIN = "hf:HuggingFaceTB/SmolLM2-135M-Instruct", 8, 0.03
# Zig gives each library a C++ runtime of its own, and they crash if they share symbols. So each is loaded apart, and
# then llama-bench's own main function is called.
LLAMA_BENCH = """
import ctypes, os, sys

os.chdir(sys.argv[1])
*_, program = (ctypes.CDLL(f"./lib{name}.so") for name in ("llama", "llama-common", "llama-bench-impl"))
words = [word.encode() for word in sys.argv[1:]]
sys.exit(program._Z11llama_benchiPPc(len(words), (ctypes.c_char_p * len(words))(*words)))
"""
BARE_GENAI = """
import json, sys, time
import numpy as np, onnxruntime_genai as og

config = og.Config(sys.argv[1])
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": int(sys.argv[2])}}}}))
model = og.Model(config)
parameters = og.GeneratorParams(model)
parameters.set_search_options(max_length=640, min_length=640, do_sample=False)
generator, prompt = og.Generator(model, parameters), np.random.randint(1000, 40000, 512).astype(np.int32)
for _ in range(2):
    generator.rewind_to(0)
    start = time.perf_counter()
    generator.append_tokens(prompt)
    prompt_rate = 512 / (time.perf_counter() - start)
generator.rewind_to(0)
generator.append_tokens(prompt[:1])
generator.generate_next_token()
start = time.perf_counter()
for _ in range(128):
    generator.generate_next_token()
print(json.dumps([prompt_rate, 128 / (time.perf_counter() - start)]))
"""


def llama_bench():
    """The folder of its libraries, with links to the very libraries that armbench runs."""
    import armbench_llama_cpp

    folder = cache.folder() / "builds" / "llama-bench"
    if not (folder / "llama-bench").exists():
        with tempfile.TemporaryDirectory() as scratch:
            settings = {"GGML_CPU": "OFF", "LLAMA_BUILD_COMMON": "ON", "LLAMA_BUILD_TOOLS": "ON"}
            source, arch = building.fetch_source(Path(scratch)), platform.machine()
            shutil.copytree(building.build(source, Path(scratch), arch, settings, ["llama-bench"]), folder)
    for library in Path(armbench_llama_cpp.__file__).parent.glob("*.so"):
        (folder / library.name).unlink(missing_ok=True)
        (folder / library.name).symlink_to(library)
    return folder


def printed_by(*command):
    return json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)


def over(peer_name, peer, **options):
    """`peer` is given the file, and returns the prompt's rate and that of generation."""

    def ours():
        measured = armbench.run(path, processes=1, no_check=True, threads=options["threads"]).measurements
        return measured["prompt_rate"].value, measured["generation_rate"].value

    with job_for(MODEL, **options) as job:
        path, pairs = job.artifact.path, []
        for pair in range(PAIRS):
            rates = {side: side() if side is ours else side(path) for side in [ours, peer][:: (-1) ** pair]}
            pairs.append([own / theirs for own, theirs in zip(rates[ours], rates[peer], strict=True)])
    for what, ratios in zip(("Prompt", "Generation"), zip(*pairs, strict=True), strict=True):
        ratio, (low, high) = statistics.median(ratios), median_interval(ratios)
        title = f"{what} over {peer_name}, {options['type']} on {options['threads']} thread(s)"
        report(title, f"{ratio:.3f}x ({low:.3f} to {high:.3f})", abs(ratio - 1) <= WITHIN, f"within {WITHIN:.0%}")


def main():
    program = sys.executable, "-c", LLAMA_BENCH, llama_bench()
    with scratch_folder():
        for threads in sorted({1, CORES}):

            def by_llama_bench(path, threads=threads):
                return [one["avg_ts"] for one in printed_by(*program, "-m", path, "-t", threads, "-r", 1, "-o", "json")]

            def by_a_bare_loop(path, threads=threads):
                return printed_by(sys.executable, "-c", BARE_GENAI, path.parent, threads)

            over("llama-bench", by_llama_bench, runtime="llama.cpp", type="q4_0", threads=threads)
            over("a bare loop on genai", by_a_bare_loop, runtime="onnxruntime-genai", type="int4", threads=threads)


if __name__ == "__main__":
    main()
