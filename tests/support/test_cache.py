import os
import time
from pathlib import Path

import numpy as np
import pytest
from support import cli_json, write_model

import armbench
from armbench.support import cache
from armbench.worker.store import prune

DENSE = "FullyConnectedLayer(2, get_weights_accessor(data_path, '/w.npy'), None)"


def test_changed_weights_are_never_hidden_by_the_cache():
    model = write_model("m.py", DENSE, shape="2")
    np.save("x.npy", [[1.0, 2.0]])
    for scale in (1, 2):
        np.save("w.npy", scale * np.eye(2))
        os.utime("w.npy", (0, 0))
        armbench.run(model, data=".", input="x.npy", save_output="y.npy", once=True)
        assert np.load("y.npy").tolist() == [[scale, 2 * scale]]


def test_an_entry_is_made_once_unless_the_code_changes(own_cache, monkeypatch):
    def entries_after_a_run():
        armbench.run("logreg", once=True)
        return len(list((own_cache / "entries").iterdir()))

    assert [entries_after_a_run(), entries_after_a_run()] == [2, 2]
    monkeypatch.setattr(cache, "code_hash", lambda *package: "a fix")
    assert entries_after_a_run() == 4


@pytest.mark.parametrize("pattern", ["model.tflite", "outputs.npz", "index.json"])
@pytest.mark.parametrize(
    "damage", [Path.unlink, lambda path: path.write_bytes(b""), lambda path: path.write_bytes(path.read_bytes()[::-1])]
)
def test_a_damaged_entry_is_made_again(own_cache, pattern, damage):
    armbench.run("logreg", once=True)
    (path, *_) = own_cache.rglob(pattern)
    damage(path)
    assert armbench.run("logreg", once=True).check.passed


def test_pruning_drops_the_least_recently_used_but_nothing_in_use(tmp_path):
    for name, age_hours in {"old": 9, "older": 10, "used": 2, "live": 0, ".abandoned": 2}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_bytes(bytes(100))
        os.utime(tmp_path / name, (0, time.time() - 3600 * age_hours))
    prune(str(tmp_path), 300)
    assert sorted(os.listdir(tmp_path)) == ["live", "used"]
    prune(str(tmp_path), 0)
    assert os.listdir(tmp_path) == ["live"]


def test_the_command_shows_and_clears(own_cache):
    armbench.run("lenet", once=True)
    assert cli_json("cache")["bytes"] > 4 * 431080
    assert cli_json("cache", "--clear")["bytes"] == 0
