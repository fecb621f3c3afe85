import importlib.util
from pathlib import Path

import numpy as np
import pytest
from caffe_files import caffemodel, waves
from direct import built_in
from support import missing

from armbench.formats import weight_files
from armbench.formats.weight_files import stored_weight
from armbench.graph.reference import evaluate
from armbench.pipeline.inputs import from_pixels, picture_shape
from armbench.pipeline.preprocessing import read_pixels
from armbench.support.errors import UsageError


@pytest.fixture
def save_tensors():
    if not importlib.util.find_spec("safetensors"):
        missing("the hub extra")
    from safetensors.numpy import save_file

    return lambda tensors: save_file(tensors, "own.safetensors") or "own.safetensors"


def test_a_stream_model_takes_a_caffemodel(data):
    sources = data / "lenet/lenet_iter_9000.caffemodel", data / "lenet"
    found, expected = ([w.load() for w in built_in("lenet", source).graph.weights.values()] for source in sources)
    assert len(found) == 8
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize("packed", [True, False])
def test_slashes_become_underscores_and_depthwise_weights_lose_an_axis(packed):
    path = caffemodel({"conv2/dw": ("Convolution", waves(4, 1, 3, 2))}, "Own.CaffeModel", packed)
    found = stored_weight(path, "/cnn_data/net/conv2_dw_w.npy", (4, 3, 2), "dw").load()
    np.testing.assert_array_equal(found, waves(4, 1, 3, 2)[:, 0])


@pytest.mark.parametrize(("divisor", "expected"), [(4, [0.5, 2]), (0, [0, 0])])
def test_batch_norm_sums_are_divided(divisor, expected):
    path = caffemodel({"bn": ("BatchNorm", [1, 1], [2, 8], [divisor])})
    assert stored_weight(path, "bn_b.npy", (2,), "bn").load().tolist() == expected


def test_layers_with_one_file_name_are_refused():
    path = caffemodel({"a/b": ("Scale", [1]), "a_b": ("Scale", [2])})
    with pytest.raises(UsageError, match="'a/b' and 'a_b' cannot be told apart"):
        stored_weight(path, "a_b_w.npy", (1,), "a").load()


def test_a_file_is_hashed_once_and_read_again_when_it_changes(monkeypatch):
    hashed, file_hash = [], weight_files.file_hash
    monkeypatch.setattr(weight_files, "file_hash", lambda path: hashed.append(path) or file_hash(path))
    path = caffemodel({"a": ("Scale", [1], [2])})
    weights = [stored_weight(path, f"a_{part}.npy", (1,), "a") for part in "wb"]
    assert not hashed
    fingerprints = {weight.fingerprint() for weight in weights}
    assert (len(fingerprints), len(hashed)) == (2, 1)
    changed = stored_weight(caffemodel({"a": ("Scale", [3])}), "a_w.npy", (1,), "a")
    assert changed.load() == 3 and changed.fingerprint() not in fingerprints


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_safetensors_of_each_width(save_tensors, dtype):
    pytest.importorskip("ml_dtypes")
    path = save_tensors({"layer1.0.conv1.weight": np.array([[1.5, -0.25]], dtype)})
    found = stored_weight(path, "/cnn_data/net/layer1.0.conv1.weight.npy", (1, 2), "conv1").load()
    np.testing.assert_array_equal(found, np.float32([[1.5, -0.25]]), strict=True)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("fc.weights.npy", r"no 'fc.weights' \(nearest: fc.weight.*layer 'fc' needs shape \(2, 3\)"),
        ("fc.weight.npy", r"has shape \(3, 2\), but layer 'fc' needs \(2, 3\)"),
        ("count.npy", "holds I64, not floats"),
    ],
)
def test_tensors_that_do_not_fit_are_reported(save_tensors, file, message):
    path = save_tensors({"fc.weight": waves(3, 2), "count": np.ones((2, 3), np.int64)})
    with pytest.raises(UsageError, match=message):
        stored_weight(path, file, (2, 3), "fc").fingerprint()


@pytest.mark.parametrize(
    ("source", "cause"), [("gone", "does not exist"), ("gone.caffemodel", "does not exist"), ("w.pth", "another kind")]
)
def test_a_source_that_holds_no_weights_is_named(source, cause):
    Path("w.pth").touch()
    with pytest.raises(UsageError, match=f"cannot read weights from {source}: it .*{cause}"):
        stored_weight(source, "/a_w.npy", (1,), "a").load()


def test_a_bad_hub_name_is_reported(save_tensors):
    with pytest.raises(UsageError, match=r"cannot download model\.safetensors of hf:a/b/c"):
        stored_weight("hf:a/b/c", "a.npy", (1,), "a").load()


def test_resnet18_from_the_hub_knows_the_photos(data):
    photos, classes = zip(*map(str.split, (data / "photos/map.txt").read_text().splitlines()), strict=True)
    source = "hf:timm/resnet18.a1_in1k"
    model = built_in("resnet18", source, len(photos))
    try:
        _ = weight_files.weight_file(source).path
    except UsageError as error:
        missing(f"the Hugging Face hub ({error})")
    ((name, spec),) = model.inputs.items()
    pixels = [read_pixels(data / "photos" / photo, photo, picture_shape(spec), spec.preprocessing) for photo in photos]
    (scores,) = evaluate(model.graph, {name: from_pixels(np.stack(pixels), spec)}).values()
    hits = np.argsort(-scores)[:, :5] == np.array(classes, int)[:, None]
    assert hits[:, 0].sum() >= 11 and hits.any(1).all()
