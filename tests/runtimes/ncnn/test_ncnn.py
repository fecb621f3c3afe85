"""ncnn's own files, its options, and what it does on Arm."""

import struct
from pathlib import Path

import numpy as np
import pytest
from direct import assert_close
from support import cli, codes, virtual

import armbench
from armbench.support.errors import UnsupportedError, UsageError

ONCE = {"once": True, "threads": 1}
WEIGHTS = np.arange(-12, 12).reshape(3, 8)
X = np.linspace(-0.5, 1, 8, dtype=np.float32).reshape(1, 8)


def write_dense(type="f32", sizes="0=8"):
    """By hand, from ncnn's description of its files. The int8 one has a scale of 1 for weights and 127 for values."""
    stored = {
        "f32": struct.pack("<I", 0) + WEIGHTS.astype("<f4").tobytes(),
        "f16": struct.pack("<I", 0x01306B47) + WEIGHTS.astype("<f2").tobytes(),
        "int8": struct.pack("<I", 0x000D4B38) + WEIGHTS.astype("i1").tobytes() + struct.pack("<4f", 1, 1, 1, 127),
    }
    Path("own.bin").write_bytes(stored[type])
    dense = f"InnerProduct fc 1 1 data scores 0=3 1=0 2=24 8={2 * (type == 'int8')}"
    Path("own.param").write_text(f"7767517\n2 2\nInput data 0 1 data {sizes}\n{dense}\n")
    np.save("x.npy", X)
    np.save("expected.npy", (X @ WEIGHTS.T).astype(np.float32))
    return "own.param"


@pytest.mark.parametrize(("type", "tolerance"), [("f32", 1e-6), ("f16", 2e-3), ("int8", 1e-2)])
def test_an_own_file_runs_at_the_type_that_it_has(type, tolerance):
    result = armbench.run(write_dense(type), input="x.npy", save_output="y.npy", **ONCE)
    assert (result.status, result.config.runtime, result.model.type) == ("ok", "ncnn", type)
    assert result.config.precision == ("f32" if type == "f16" and not result.system.fp16 else type)
    assert result.check.passed is None
    assert_close(np.load("y.npy"), np.load("expected.npy"), tolerance)


def test_an_own_file_is_checked_against_what_is_expected():
    options = {"input": "x.npy", "expect": "expected.npy", **ONCE}
    assert armbench.run(write_dense(sizes=""), type="f16", **options).check.passed is True
    np.save("expected.npy", np.load("expected.npy")[:, ::-1])
    assert armbench.run("own.param", **options).status == "wrong"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: write_dense(sizes=""), "give it, as in --shape data="),
        (lambda: write_dense(sizes="0=wide"), "own.param is damaged"),
        (
            lambda: Path("own.bin").unlink() or Path("own.bin").symlink_to("gone"),
            "needs its weights beside it, in own.bin",
        ),
        (lambda: Path("own.param").write_text("7767517\n2 2\nInput data 0 1 data\n"), "damaged or cut short"),
        (lambda: Path("own.param").write_bytes(b"\xdd\x85\x76\x00"), "not an ncnn .param file"),
        (lambda: Path("own.param").write_text('7767517\n0 0\n# armbench {"version": 2}'), "a newer armbench"),
    ],
)
def test_a_bad_own_file_is_refused(damage, message):
    write_dense()
    damage()
    with pytest.raises(UsageError, match=message):
        armbench.run("own.param", **ONCE)


def test_a_shape_with_the_wrong_channels_is_refused():
    Path("own.param").write_text("7767517\n2 2\nInput in0 0 1 in0\nConvolution c 1 1 in0 out0 0=2 1=3 11=1 6=18\n")
    Path("own.bin").write_bytes(bytes(4 + 4 * 18))
    assert armbench.run("own.param", shape={"in0": (1, 3, 8, 8)}, **ONCE).status == "ok"
    with pytest.raises(UsageError, match=r"must be \(N, 3, H, W\), not \(1, 8, 8, 3\)"):
        armbench.run("own.param", shape={"in0": (1, 8, 8, 3)}, **ONCE)


@pytest.mark.parametrize("length", [0, 40])
def test_weights_that_are_cut_short_are_a_failure(length):
    write_dense()
    Path("own.bin").write_bytes(Path("own.bin").read_bytes()[:length])
    result = armbench.run("own.param", **ONCE)
    assert result.status == "failed" and "cut short" in result.error


def test_a_detector_that_finds_nothing_gives_no_rows(data):
    result = armbench.run(data / "cases/nothing_found.param", save_output="y.npy", **ONCE)
    assert (result.status, np.load("y.npy").shape) == ("ok", (1, 0, 6))
    assert "found" in cli("profile", data / "cases/nothing_found.param").stdout


@pytest.mark.parametrize(("stored", "type"), [("f32", None), ("f32", "f16"), ("int8", None)])
def test_a_file_without_weights_is_timed_on_zeros(stored, type):
    write_dense(stored)
    Path("own.bin").unlink()
    result = armbench.run("own.param", type=type, save_output="y.npy", **ONCE)
    assert (result.status, result.model.type, result.model.weights) == ("ok", type or stored, "synthetic")
    assert (result.check.passed, result.quality) == (None, None)
    assert np.load("y.npy").tolist() == [[0, 0, 0]]


def test_a_file_without_weights_runs_on_a_board(data, board):
    result = armbench.run(data / "cases/weightless.param", host=board, type="f16", **ONCE)
    assert (result.status, result.model.weights) == ("ok", "synthetic")


def test_whoever_forgot_the_weights_is_told(data):
    shown = " ".join(cli("run", data / "cases/weightless.param", "--once").stdout.split())
    assert "weightless.param has no weightless.bin beside it" in shown and "synthetic weights" in shown
    scored = armbench.evaluate(data / "cases/weightless.param", dataset=data / "photos", scale=1)
    assert scored.model.weights == "synthetic" and "synthetic-weights" in codes(scored)


def test_a_file_without_weights_is_neither_checked_nor_exported():
    write_dense()
    Path("own.bin").unlink()
    with pytest.raises(UsageError, match=r"no own\.bin beside it"):
        armbench.run("own.param", input="x.npy", expect="expected.npy", **ONCE)
    with pytest.raises(UsageError, match="needs its weights"):
        armbench.export("own.param", "half.param", type="f16")


@pytest.mark.long
def test_the_networks_of_ncnns_benchmark_run(data):
    paths = sorted((data / "board-times").glob("*.param"))
    assert len(paths) == 24
    for path in paths:
        result = armbench.run(path, shape={"in0": (1, 3, 352, 352)} if path.stem == "FastestDet" else {}, **ONCE)
        type = "int8" if path.stem.endswith("_int8") else "f32"
        assert (path.stem, result.status, result.model.type) == (path.stem, "ok", type)


@pytest.mark.parametrize("option", [{"use_fp16_storage": "1"}, {"lightmode": "perhaps"}, {"num_threads": "2"}])
def test_no_option_can_make_the_label_untrue(option):
    with pytest.raises(UnsupportedError, match="ncnn has no option"):
        armbench.run(write_dense(), runtime_option=option, **ONCE)


@pytest.mark.slow
@pytest.mark.parametrize(("board", "half"), [("pi4", "f32"), ("pi5", "f16"), ("pi32", "f32")])
def test_f16_is_arithmetic_only_on_a_core_that_has_it(board, half, lenet_data, seven):
    cli("setup", "--host", virtual(board), "--runtime", "ncnn")
    options = {"runtime": "ncnn", "host": virtual(board), "data": lenet_data, "input": seven, "save_output": "y.npy"}
    for type, precision in (("f32", "f32"), ("f16", half)):
        result = armbench.run("lenet", type=type, **options)
        assert (result.status, result.check.passed, result.config.precision) == ("ok", True, precision)
        assert ("other-precision" in codes(result)) == (type != precision)
        y = np.load("y.npy")
        assert (y.astype(np.float16) == y).all() == (precision == "f16")
