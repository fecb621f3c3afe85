"""ExecuTorch runs only its own files, so this holds it to what test_conformance.py asks of the others."""

from pathlib import Path

import inside_the_worker
import numpy as np
import pytest
from direct import assert_close
from pte_files import built_in_pte, executorch_python, small_pte
from support import cli, job_for, recording_for, virtual

import armbench
from armbench.options import Options
from armbench.runtimes.executorch.format import PTE
from armbench.support.errors import UnsupportedError, UsageError

X = np.linspace(-1.8, 2.7, 12, dtype=np.float32).reshape(1, 12)


def dense(x):
    return x @ (np.arange(-30, 30).reshape(5, 12) / 32).T + 1


@pytest.fixture
def where():
    return {"python": executorch_python(), "threads": 1}


@pytest.mark.parametrize(("type", "tolerance"), [("f32", 1e-6), ("int8", 2e-2), ("int8-dynamic", 2e-2), ("f16", 3e-3)])
def test_a_file_runs_at_the_type_that_it_has(where, type, tolerance):
    np.save("x.npy", X)
    file = small_pte("dense" if type == "f32" else f"dense_{type}")
    result = armbench.run(file, input="x.npy", save_output="y.npy", once=True, **where)
    assert (result.status, result.check.passed) == ("ok", None)
    assert (result.config.runtime, result.model.type, result.config.precision) == ("executorch", type, type)
    assert result.config.kernels == "XNNPACK"
    assert_close(np.load("y.npy"), dense(X), tolerance)
    assert type == "f32" or not np.allclose(np.load("y.npy"), dense(X), rtol=1e-6, atol=1e-6)


def test_the_work_is_done_by_the_call_that_is_timed_and_again_by_the_next(where):
    with job_for(small_pte("dense"), **where) as job:
        call = job.start().worker.call
        assert not np.allclose(
            call("test", inside_the_worker.outputs_without_inferring, {"input": X})["output"], dense(X)
        )
        for _ in range(2):
            assert_close(call("test", inside_the_worker.outputs_after_inferring)["output"], dense(X))


def test_more_work_takes_longer_at_every_inference(where):
    def fastest(name):
        with job_for(small_pte(name), **where) as job:
            return job.start().time(0.05, 3).fastest

    assert fastest("convolutions16") > 2 * fastest("convolutions1")


def test_threads_are_reported_truly(where):
    def reported_and_real(threads):
        with recording_for(small_pte("convolutions1"), **where | {"threads": threads}) as recording:
            instance = recording.start()
            real = instance.worker.call("test", inside_the_worker.thread_count)
            recording.witness(instance)
        return recording.draft.result.config.threads, real

    (one, fewest), (three, real) = reported_and_real(1), reported_and_real(3)
    assert (one, three, real - fewest) == (1, 3, 2)


def test_several_inputs_keep_their_order_type_and_layout(where):
    picture, shifts = np.linspace(-3, 3, 60, dtype=np.float32).reshape(1, 3, 4, 5), np.array([[3, 1, 4, 1, 5, 9]])
    np.savez("x.npz", input0=picture, input1=shifts)
    np.savez("y.npz", output0=1 / (1 + np.exp(-picture)), output1=shifts.cumsum(1))
    result = armbench.run(small_pte("mixed"), input="x.npz", expect="y.npz", once=True, **where)
    assert (result.check.passed, result.config.kernels) == (True, "XNNPACK and ExecuTorch's own")


@pytest.mark.parametrize("damage", [lambda data: data[:200], lambda data: b"not a model" * 100, lambda data: b""])
def test_a_bad_file_is_refused(damage):
    Path("bad.pte").write_bytes(damage(small_pte("dense").read_bytes()))
    with pytest.raises(UsageError, match=r"bad\.pte: it is truncated, damaged"):
        armbench.run("bad.pte")


def test_no_cut_or_changed_byte_gives_a_traceback():
    whole, refused = small_pte("dense_int8").read_bytes(), 0
    for place in range(0, len(whole), 7):
        for damaged in (whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]):
            Path("bad.pte").write_bytes(damaged)
            try:
                PTE.open(Path("bad.pte"), Options())
            except armbench.ArmbenchError:
                refused += 1
    assert refused > 100


def test_a_file_for_another_backend_is_not_reported_as_the_cpu():
    Path("npu.pte").write_bytes(small_pte("dense").read_bytes().replace(b"XnnpackBackend", b"EthosU8Backend"))
    with pytest.raises(UnsupportedError, match="made for EthosU8Backend"):
        armbench.run("npu.pte")


def test_it_takes_no_other_model_and_no_other_runtime_takes_its_files(where):
    with pytest.raises(UnsupportedError, match="executorch cannot run logreg: it runs only pte files"):
        armbench.run("logreg", runtime="executorch", **where)
    with pytest.raises(UnsupportedError, match=r"It can run on executorch$"):
        armbench.run(small_pte("dense"), runtime="litert")


@pytest.mark.slow
@pytest.mark.parametrize("board", ["pi4", "pi5"])
def test_lenet_gives_the_answer_of_the_graph_on_arm(board, seven):
    armbench.run("lenet", input=seven, save_output="expected.npy", once=True)
    cli("setup", "--host", virtual(board), "--runtime", "executorch")
    result = armbench.run(built_in_pte("lenet"), input=seven, expect="expected.npy", host=virtual(board))
    assert (result.status, result.check.passed) == ("ok", True)
