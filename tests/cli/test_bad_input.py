"""Whatever a user gets wrong ends in one message and the right exit status: no traceback, and no result."""

import io
import json
import os
import pickle
import random
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ARMBENCH, stored, write_model

import armbench
from armbench.cli import main


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


NPY = saved(lambda file: np.save(file, np.ones((1, 1, 28, 28), np.float32)))
NPZ = saved(lambda file: np.savez(file, input=np.ones((1, 1, 28, 28))))
PNG = saved(lambda file: Image.effect_noise((40, 40), 50).save(file, "png"))
CONTENTS = {
    "empty": b"",
    "noise": random.Random(0).randbytes(3000),
    "zeros": bytes(100_000),
    "html": b"<!DOCTYPE html>\n\n<html><body>404: Not Found</body></html>\n",
    "utf16": "zero\n\none\n".encode("utf-16"),
    "pickle": pickle.dumps({"weights": [1.0]}),
    "half-npy": NPY[: len(NPY) // 2],
    "half-npz": NPZ[: len(NPZ) // 2],
    "half-png": PNG[: len(PNG) // 2],
    "huge-npy": NPY.replace(b"(1, 1, 28, 28), }      ", b"(99999, 99999, 9999), }"),
    "nested": b"[" * 200_000,
    "folder": None,
    "absent": None,
}
READERS = {
    "m.py": "run FILE",
    "m.onnx": "run FILE",
    "m.tflite": "run FILE",
    "m.prototxt": "run FILE",
    "m.dnn": "run FILE",
    "w.caffemodel": "run lenet --data FILE",
    "w.safetensors": "run lenet --data FILE",
    "conv1_w.npy": "run lenet --data .",
    "x.npy": "run lenet --input FILE",
    "x.npz": "run lenet --input FILE",
    "cat.jpg": "run lenet --image FILE",
    "labels.txt": "run lenet --labels FILE",
    "mean.xml": "run lenet --mean-file FILE",
    "set.npz": "eval lenet --dataset FILE",
    "list.txt": "eval lenet --dataset FILE",
    "t10k-images-idx3-ubyte.gz": "eval lenet --dataset FILE",
    "samples.npy": "run lenet --type int8 --calibration FILE",
    "result.json": "compare FILE FILE",
    "recipe.cntk": "train FILE",
}
USAGE = [
    "",
    "fly",
    "run",
    "run lenett",
    "run lenet lenet",
    "run lenet \N{EN DASH}-threads 2",
    "run lenet --thread 2",
    *(
        f"run lenet --{name} {value}"
        for name in ("threads", "batch", "processes", "runs")
        for value in ("0", "-1", "1.5", "x", "9" * 30, "²")
    ),
    *(
        f"run lenet --{name} {value}"
        for name in ("budget", "timeout", "sustain", "period")
        for value in ("-1", "nan", "inf", "1e99s", "5kg")
    ),
    *(f"run lenet --cpus {value}" for value in ("little,big", "9999", "3-1", "0-99999999999", "a", ",")),
    *(
        f"run lenet {flags}"
        for flags in ("--target gpu", "--runtime tvm", "--type int4", "--period 20", "--interval 2", "--cooldown hot")
    ),
    *(f"run lenet --once {flags}" for flags in ("--processes 3", "--sustain 1", "--warmup 2")),
    *(
        f"run lenet {flags}"
        for flags in ("--shape input=1,2", "--shape 1,2", "--dim n=x", "--outputs ip1", "--signature s")
    ),
    *(
        f"run lenet {flags}"
        for flags in ("--crop-ratio 2", "--std 0", "--mean 1,2,3", "--scale 1/0", "--interpolation best")
    ),
    *(
        f"run lenet {flags}"
        for flags in ("--host -oProxyCommand=x", "--python nowhere", "--python /bin/true", "--python /")
    ),
    *(
        f"run lenet {flags}"
        for flags in (
            "--fast-math",
            "--runtime litert --target cuda",
            "--runtime litert --device 0",
            "--target tensorrt",
        )
    ),
    *(
        f"run lenet {flags}"
        for flags in ("--runtime-option x", "--runtime-option x=1", "--runtime onnxruntime --runtime-option x=1")
    ),
    *(
        f"run lenet {flags}"
        for flags in ("--keep-float ip1", "--type int8 --keep-float nothing", "--delegate nowhere.so")
    ),
    *(
        f"run lenet {flags}"
        for flags in ("--save-output y.txt", "--results /dev/null/x", "--data nowhere", "--input a --image b")
    ),
    "run lenet --timer-file .",
    "run lenet --runtime opencl --type int8",
    "run vgg16 --batch 60000",
    "export lenet",
    "export lenet -o /dev/null/x.onnx",
    "export lenet -o weights.npz",
    "export lenet -o tree --type int8",
    "eval lenet",
    "compare lenet",
    "compare lenet lenet --margin 2",
    "compare lenet lenet --fail-slower much",
    "sweep lenet --threads 1,,2",
    "sweep lenet --max-latency 33",
    "sweep lenet --max-latency p42:3ms",
    "sweep lenet --max-memory 200",
    "sweep lenet --min top1=95%",
    "sweep lenet --min top1=95 --dataset x",
    "sweep lenet --dataset nowhere",
    "sweep lenet lenett",
    "report nowhere",
    "mlperf lenet --scenario server -o x",
]


def refusal(arguments, capsys):
    with pytest.raises(SystemExit) as ended:
        main([*arguments, *["--json"] * ("train" not in arguments)])
    printed = capsys.readouterr()
    assert ended.value.code == 2, printed
    (line,) = printed.err.splitlines()
    if "train" not in arguments:
        assert json.loads(printed.out) == {"status": "failed", "error": line.removeprefix("armbench: ")}
    assert len(line) < 700
    assert not stored()
    return line


@pytest.fixture(autouse=True)
def signal_handler_restored():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.mark.parametrize("kind", CONTENTS)
@pytest.mark.parametrize("name", READERS)
def test_a_bad_file_is_named(name, kind, capsys):
    if kind == "folder":
        Path(name).mkdir()
    elif kind != "absent":
        Path(name).write_bytes(CONTENTS[kind])
    assert name in refusal(READERS[name].replace("FILE", name).split(), capsys)


@pytest.mark.parametrize("line", USAGE)
def test_bad_usage_gets_one_line(line, capsys):
    assert refusal(line.split(), capsys)


@pytest.mark.parametrize("line", ["lenet --nope", "'lenet", "", "lenet --sustain 1"])
def test_a_bad_line_in_a_comparison(line, capsys):
    assert refusal(["compare", "lenet", line], capsys)


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ("1 / 0", "line 6: ZeroDivisionError"),
        ("Conv2D()", "NameError"),
        ("(", "SyntaxError"),
        ("exit(3)", "SystemExit"),
        ("YOLOLayer(None)", "YOLOLayer is not supported"),
    ],
)
def test_a_fault_in_a_model_file(layer, words, capsys):
    assert words in refusal(["run", write_model("m.py", layer)], capsys)


@pytest.mark.parametrize(("limit", "words"), [(100, "File too large"), (3000, "File too large")])
def test_a_full_disk_leaves_no_half_written_file(limit, words, own_cache):
    """A limit on file size stands in for it: first the cache cannot be written, then only the result."""

    def limited():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    command = [*ARMBENCH, "run", "logreg", "--processes", "2"]
    done = subprocess.run(
        command, preexec_fn=limited, capture_output=True, text=True, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(Path("results").iterdir())
    assert ("passed" in done.stdout) == (limit > 100), "a measurement that cannot be stored is still shown"
    assert armbench.run("logreg", once=True).check.passed


def test_a_read_only_store_is_refused_before_measuring(capsys, monkeypatch):
    Path("results").mkdir(0o555)
    if os.geteuid() == 0:  # root may write anywhere
        monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o200))
    assert "read-only" in refusal(["run", "lenet"], capsys)
