"""The `opencl` runtime against the fastest other runtime in true f32 on the same cores, and what its tuner finds.

Needs pyopencl, and PoCL as the only OpenCL platform. For a quick look:

    python benchmarks/opencl_speed.py mobilenet_v2 --untuned --sets 3

With --folder, the tuner files, compiled kernels and exported models are kept. A later run tunes only what they lack,
so a run that was stopped goes on if it is given the models that are left.
"""

import argparse
import functools
import os
import platform
import shlex
import sys
import time

from common import HERE, job_for, report, scratch_folder

import armbench
from armbench.measure.job import Job
from armbench.runtimes import registry
from armbench.runtimes.opencl import adapter, bounds
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.tuner import Tuning, tune
from armbench.worker.messages import Settings

sys.path.insert(0, str(HERE.parent / "tests" / "helpers"))
from data_files import DATA

# Each model, and the most of the fastest other runtime's time that it may take.
MODELS = {
    "vgg16": ("vgg16", 0.5),
    "resnet50": ("resnet50", 0.85),
    "mobilenet_v1": ("mobilenet_v1", 1.0),
    "mobilenet_v2": ("mobilenet_v2", 1.0),
    "yolox_nano": (str(DATA / "modern/yolox_nano.onnx"), 1.15),
    "yolo11n": (str(DATA / "modern/yolo11n_random.onnx"), 1.15),
    "mobilevit": (str(DATA / "modern/mobilevit_xxs_random.onnx"), 1.15),
}
FROM_GPU = ("mobilenet_v2", "yolo11n")  # Between them, they have every method of convolution.
TUNER_TARGET = 1.1
PROBINGS = 20  # A virtual machine may have half its speed for seconds on end.
CONTENDER = 1.3  # A peer that takes longer than this many times the fastest one's time in a short run is left out.


def line(model: str, runtime: str, tuner_file: str | None = None) -> str:
    tuning = ["--tuner-file", tuner_file] if tuner_file else []
    return shlex.join([model, "--runtime", runtime, "--type", "f32", *tuning])


def peer_seconds(model: str, name: str) -> float | None:
    """None unless the runtime is installed, gives the right answer, and does not say that it left f32."""
    try:
        result = armbench.run(model, runtime=name, type="f32", processes=1, strict=True)
    except armbench.ArmbenchError as error:
        print(f"  without {name}: {str(error).splitlines()[0]}")
        return None
    if result.status != "ok" or result.config.precision not in ("f32", None) or result.config.tf32:
        print(f"  without {name}: it was {result.status}, in {result.config.precision}")
        return None
    return result.test_s.min


def contenders(model: str, names: list[str]) -> list[str]:
    """The peers that may be the fastest. Only they are worth many sets."""
    times = {name: seconds for name in names if (seconds := peer_seconds(model, name))}
    if not times:
        raise SystemExit(f"none of {', '.join(names)} ran {model} in f32")
    print(f"  at best, in one process each: {in_milliseconds(times)}", flush=True)
    return [name for name, seconds in times.items() if seconds <= CONTENDER * min(times.values())]


def in_milliseconds(times: dict[str, float]) -> str:
    return ", ".join(f"{name} {seconds * 1e3:.4g} ms" for name, seconds in times.items())


def tuned_from(job: Job, start: DeviceTraits, path: str) -> str:
    """All the models share the file, so a shape that two have is searched once."""
    began, tuning = time.perf_counter(), Tuning.load(path)
    settings = Settings(threads=job.backend.threads, cache=os.environ["ARMBENCH_CACHE"])
    trial, layer_times = (functools.partial(function, settings) for function in (adapter.trial, adapter.layer_times))
    device = DeviceTraits.from_facts(job.backend.device.facts)
    try:
        tune(job.subject.model.graph, device, None, tuning, trial, layer_times, lambda *_: None, start)
    finally:
        tuning.save(path)
    print(f"  {path}: {time.perf_counter() - began:.0f} s of tuning", flush=True)
    return path


def peak_gflops(job: Job) -> float:
    session = adapter.Session(None, job.backend.threads, os.environ["ARMBENCH_CACHE"])
    probes = bounds.probes(DeviceTraits.from_facts(session.facts))
    timings = [timing for _ in range(PROBINGS) for timing in adapter.time_probes(session, probes)]
    return 2e-9 * adapter.Peaks(timings).macs


def timed_together(lines: list[str], sets: int):
    comparison = armbench.compare(*lines, processes=sets)
    if comparison.status != "ok":
        raise SystemExit(f"{comparison.status}: {comparison.error}")
    threads = {result.config.threads for result in comparison.results} - {None}
    if len(threads) > 1:
        raise SystemExit(f"the candidates ran on different numbers of threads: {threads}")
    return comparison


def report_against_fastest(what: str, comparison, rivals: dict[str, int], at_most: float) -> None:
    """The first candidate's time over that of the fastest rival. `rivals` gives each one's place among the others."""
    name = min(rivals, key=lambda name: comparison.comparisons[rivals[name]].ratio)
    theirs = comparison.comparisons[rivals[name]]
    interval = f" ({1 / theirs.ci95[1]:.2f} to {1 / theirs.ci95[0]:.2f})" if theirs.ci95 else ""
    report(f"{what} / {name}", f"{1 / theirs.ratio:.2f}x{interval}", 1 / theirs.ratio <= at_most, f"<= {at_most}x")


def measure(name: str, arguments: argparse.Namespace) -> None:
    model, at_most = MODELS[name]
    print(name, flush=True)
    with job_for(model, runtime="opencl") as job:
        facts, macs = job.backend.device.facts, job.subject.model.graph.macs
        if facts["type"] != "cpu":
            raise SystemExit(f"{facts['name']} does not run on the same cores as the other runtimes")
        tuned = None if arguments.untuned else tuned_from(job, DeviceTraits.from_facts(facts), "tuned.json")
        from_gpu = None
        if tuned and name in arguments.from_gpu:
            from_gpu = tuned_from(job, DeviceTraits.from_facts(facts | {"type": "gpu"}), "from-gpu.json")
        if arguments.tune_only:
            return
        peak = peak_gflops(job)

    peers = contenders(model, arguments.peers)
    ours = line(model, "opencl", tuned)
    comparison = timed_together([ours, *(line(model, peer) for peer in peers)], arguments.sets)
    medians = {result.config.runtime: result.test_s.median for result in comparison.results}
    print(f"  medians, in turns: {in_milliseconds(medians)}")
    # Winograd does fewer multiply-adds than the model has, so this can pass 100%.
    print(f"  the model's multiply-adds ran at {2e-9 * macs / medians['opencl'] / peak:.0%} of {peak:.0f} GFLOP/s")
    places = {peer: place for place, peer in enumerate(peers)}
    report_against_fastest(f"{name}: {'tuned' if tuned else 'untuned'}", comparison, places, at_most)
    if from_gpu:
        comparison = timed_together([line(model, "opencl", from_gpu), ours, line(model, "opencl")], arguments.sets)
        report_against_fastest(
            f"{name}: tuned from a GPU's defaults", comparison, {"tuned": 0, "untuned": 1}, TUNER_TARGET
        )


def names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def main() -> None:
    # ExecuTorch runs only its own files. Off Arm, Arm NN has only its reference kernels, which take seconds.
    unfit = {"executorch"} if platform.machine() == "aarch64" else {"executorch", "armnn"}
    others = [runtime.name for runtime in registry.runtimes() if "cpu" in runtime.targets and runtime.name not in unfit]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}; by default, all")
    parser.add_argument("--peers", type=names, default=others, help="runtimes, with commas")
    parser.add_argument("--sets", type=int, default=8, help="sets of fresh processes")
    parser.add_argument("--untuned", action="store_true", help="time the defaults, and leave out the tuner")
    parser.add_argument("--from-gpu", type=names, default=FROM_GPU, help="models to tune from a GPU's defaults too")
    parser.add_argument("--tune-only", action="store_true", help="fill the tuner files, and leave the timing for later")
    parser.add_argument("--folder", help="where to keep files between runs")
    arguments = parser.parse_args()
    if unknown := {*arguments.models, *arguments.from_gpu} - set(MODELS):
        parser.error(f"there is no model {', '.join(unknown)}")
    with scratch_folder(arguments.folder):
        for name in arguments.models or MODELS:
            measure(name, arguments)


if __name__ == "__main__":
    main()
