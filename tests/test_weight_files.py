"""Weights from .npy files, and synthetic ones."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from direct import ENGINES, built_in, finished, started

from armbench.errors import UsageError
from armbench.formats import npy
from armbench.frontend import *
from armbench.graph.reference import evaluate

MATRIX = np.float32([[1, 2, 3], [-4, 0.5, 6]])
FILE = Path("my data/cnn_data/net/fc_w.npy")


@pytest.fixture(autouse=True)
def folder(in_empty_folder):
    FILE.parent.mkdir(parents=True)


def dense(path="my data", file="/cnn_data/net/fc_w.npy"):
    return finished(started(3, 3) << FullyConnectedLayer(2, get_weights_accessor(path, file), None).set_name("fc"))


def loaded(graph, engine="reference"):
    return ENGINES[engine](graph, {"input": np.eye(3, dtype=np.float32)})["output"].T.tolist()


def test_nothing_is_read_until_the_values_are_needed():
    graph = dense()
    assert (graph.parameters, graph.macs) == (6, 6)
    np.save(FILE, MATRIX)
    assert loaded(graph) == MATRIX.tolist()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "<f2"])
def test_every_order_and_float_type_gives_the_right_values(dtype, order, engine):
    np.save(FILE, MATRIX.astype(dtype, order))
    assert loaded(dense(), engine) == MATRIX.tolist()


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("my data/", "/cnn_data/net/fc_w.npy"),
        ("my data/cnn_data", "/cnn_data/net/fc_w.npy"),
        (FILE.parent, "/cnn_data/net/fc_w.npy"),
        ("my data/cnn_data/net/", "fc_w.npy"),
    ],
)
def test_the_path_is_the_tree_or_any_folder_in_it(path, file):
    np.save(FILE, MATRIX[None, None])
    assert loaded(dense(path, file)) == MATRIX.tolist()


def truncated(length):
    np.save(FILE, MATRIX)
    FILE.write_bytes(FILE.read_bytes()[:length])


class MakesAFile:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: None, "No such file"),
        (FILE.mkdir, "Is a directory"),
        (lambda: truncated(-1), "truncated"),
        (lambda: truncated(20), "not a plain .npy array"),
        (lambda: truncated(0), "not a plain .npy array"),
        (lambda: FILE.write_bytes(pickle.dumps(MakesAFile())), "not a plain .npy array"),
        (lambda: np.save(FILE, np.full((2, 3), MakesAFile())), "not a plain .npy array"),
        (lambda: np.save(FILE, MATRIX.T), "has shape (3, 2)"),
        (lambda: np.save(FILE, MATRIX.astype(np.uint8)), "holds uint8"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_shape_needed(spoil, cause, engine):
    spoil()
    with pytest.raises(UsageError) as refusal:
        loaded(dense(), engine)
    assert all(part in str(refusal.value) for part in (str(FILE), cause, "layer 'fc' needs", "(2, 3)"))
    assert [path.name for path in Path().iterdir()] == ["my data"]


def test_the_weights_hash_follows_the_values_and_the_structure_hash_does_not():
    hashes = []
    for values in (MATRIX, MATRIX + 1):
        np.save(FILE, values)
        hashes.append((dense().structure_hash, dense().weights_hash))
    assert hashes[0][0] == hashes[1][0] and hashes[0][1] != hashes[1][1]


def test_synthetic_weights_repeat_and_survive_a_trip_through_files():
    image = {"input": np.linspace(0, 1, 784).reshape(1, 1, 28, 28)}
    synthetic = built_in("lenet").graph
    npy.write_tree(built_in("lenet").graph, "tree")
    stored = built_in("lenet", "tree").graph
    assert [{w.origin for w in graph.weights.values()} for graph in (synthetic, stored)] == [{"synthetic"}, {"file"}]
    assert np.array_equal(evaluate(synthetic, image)["output"], evaluate(stored, image)["output"])
