"""Invented results, for testing and timing `report`. None is a measurement."""

import itertools
import random
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from armbench.results.migration import with_measurements
from armbench.results.record import *


def result(name="lenet", median=0.002, minute=0, samples=20, **changes):
    """A clean result. A change such as `config={"threads": 4}` is merged into that part."""
    noise = random.Random(minute)
    times = [median * noise.lognormvariate(0, 0.05) for _ in range(samples)]
    whole = Result(
        schema=1,
        status="ok",
        procedure="warm",
        id=f"{changes.get('kind', 'run')}-{minute:06x}",
        date=f"{(datetime(2026, 1, 1) + timedelta(minutes=minute)).isoformat()}Z",
        command=f"armbench run {name}",
        model=ModelInfo(name=name, type="f32", batch=1, weights="file", sha256=name, weights_sha256="w"),
        config=Config(runtime="litert", threads=1, target="neon", fallback=False),
        system=System(arch="aarch64", emulated=False, host="board-a"),
        setup_s=Timing(median=median * 10),
        first_s=Timing(median=median * 2),
        test_s=Latency(median=median, ci95=(median * 0.97, median * 1.04), p90=median * 1.1, p99=median * 1.2),
        peak_rss_bytes=int(48e6 + median * 1e9),
        check=Check(passed=True),
        sensors=Sensors(max_celsius=55 + minute % 9),
        timeline=[Moment(time_s=i / 2, latency_s=time, celsius=50 + i / 2) for i, time in enumerate(times[:20])],
        processes=[Process(samples_s=times)],
    ).to_dict()
    for part, change in changes.items():
        whole[part] = (whole[part] or {}) | change if isinstance(change, dict) else change
    return with_measurements(msgspec.convert(whole, Result))


def evaluation(name="lenet", top1=0.99, count=1000, minute=0, **changes):
    interval = (top1 - 0.005, top1 + 0.005)
    metrics, ci95 = {"top1": top1, "top5": 1}, {"top1": interval, "top5": (0.99, 1)}
    accuracy = Accuracy(count=count, metrics=metrics, ci95=ci95, dataset="digits")
    return result(name, minute=minute, kind="eval", test_s=None, accuracy=accuracy.to_dict(), **changes)


def profile(name="lenet", minute=0, layers=30, **changes):
    total = layers * (layers + 1) / 2
    times = [LayerTime(name=f"{name}/{i}", op="Conv", time_s=i * 1e-4, share=i / total) for i in range(1, layers + 1)]
    made_up = Profile(method="made up", layers=times).to_dict()
    return result(name, minute=minute, kind="profile", profile=made_up, **changes)


def many(count, samples=20):
    """Repeated sweeps of 216 configurations."""
    models = {"lenet": 0.0004, "mobilenet_v1": 0.06, "squeezenet": 0.05, "resnet18": 0.15, "alexnet": 0.1, "vgg16": 1}
    axes = (models, ("board-a", "board-b"), ("litert", "onnxruntime", "armnn"), ("f32", "int8"), (1, 2, 4))
    noise = random.Random(0)
    for i, (name, host, runtime, type, threads) in zip(range(count), itertools.cycle(itertools.product(*axes))):
        speed = threads**0.8 * (2 if type == "int8" else 1) * random.Random(host + runtime).uniform(0.6, 1.6)
        yield result(
            name,
            models[name] / speed * noise.uniform(0.95, 1.05),
            i * 7,
            samples,
            model={"type": type},
            config={"runtime": runtime, "threads": threads},
            system={"host": host},
            sensors={"throttled": noise.random() < 0.05},
        )


def store(results, folder="results"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for one in results:
        Path(folder, f"{one.id}.json").write_text(one.to_json(), encoding="utf-8")
    return folder
