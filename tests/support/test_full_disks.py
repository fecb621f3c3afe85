"""A limit on the size of files stands in for a full disk."""

import errno
import os
import resource
import shutil
import stat
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import armbench
from armbench.datasets.opening import open_dataset
from armbench.formats import npy
from armbench.support import cache
from armbench.worker import store


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["y.npy", "y.npz"])
@pytest.mark.parametrize("count", [200, 200_000])
def test_an_array_that_does_not_fit_gives_the_reason_and_replaces_nothing(name, count):
    Path(name).write_text("earlier")
    with pytest.raises(armbench.UsageError, match=f"^cannot write {name}: File too large$"), room_for(500):
        npy.write_arrays({"y": np.ones(count)}, name)
    assert [path.read_bytes() for path in Path().iterdir()] == [b"earlier"]


def test_a_full_temporary_folder_is_not_blamed_on_the_dataset():
    np.savez_compressed("set.npz", x=np.zeros((9, 999)), y=range(9))
    with pytest.raises(armbench.UsageError) as caught, room_for(5000):
        open_dataset("set.npz")
    assert str(caught.value).startswith(f"cannot write a temporary file in {tempfile.gettempdir()}: File too large")
    assert "TMPDIR" in caught.value.remedy


def test_a_full_cache_is_named_with_its_remedy(own_cache):
    with pytest.raises(armbench.UsageError, match=r"cache: File too large\. Set ARMBENCH_CACHE"), room_for(5000):
        armbench.export("lenet", "m.onnx", type="f16", keep_float="none")
    assert not list((own_cache / "entries").iterdir())


@pytest.mark.parametrize(("temporary_free", "remedy"), [(10, "TMPDIR"), (10**6, "ARMBENCH_CACHE")])
def test_a_converter_that_runs_out_of_space_blames_the_fuller_disk(own_cache, monkeypatch, temporary_free, remedy):
    def convert(folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    free = {tempfile.gettempdir(): temporary_free, str(cache.entries()): 1000}
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=free[str(path)]))
    with pytest.raises(armbench.UsageError, match=f"No space left.*{remedy}"):
        cache.cached("key", convert)


def test_a_board_keeps_no_part_of_a_file_that_did_not_fit():
    with pytest.raises(OSError, match="too large"), room_for(500):
        store.append(".", bytes(10_000))
    assert not os.listdir()


def test_a_file_that_a_runtime_cut_short_is_blamed_on_the_temporary_folder():
    from armbench.worker.adapter import Unavailable
    from armbench.worker.scratch import temporary_folder

    with temporary_folder() as folder:
        assert os.path.isdir(folder)
    with pytest.raises(Unavailable, match="TMPDIR"), room_for(0), temporary_folder():
        raise ValueError("the profile is not JSON")


def test_only_a_timer_file_that_was_named_must_be_written(tmp_path, monkeypatch):
    """Not even root can write to a folder that has been removed."""
    Path("gone").mkdir()
    monkeypatch.chdir("gone")
    (tmp_path / "gone").rmdir()
    options = {"once": True, "results": tmp_path / "results"}
    assert armbench.run("logreg", **options).status == "ok"
    with pytest.raises(armbench.UsageError, match=r"cannot write t\.json"):
        armbench.run("logreg", timer_file="t.json", **options)
    monkeypatch.setenv("XOPENME_TIME_FILE", "named.json")
    with pytest.raises(armbench.UsageError, match=r"cannot write named\.json"):
        armbench.run("logreg", **options)
    assert len(os.listdir(tmp_path / "results")) == 1, "a refusal comes before the measurement"


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        armbench.run("logreg", once=True, timer_file="pipe")
        assert stat.S_ISFIFO(os.stat("pipe").st_mode)
        assert b"execution_time" in reader.read()
