"""A damaged model file is opened or refused in one message, whatever the damage."""

import random
from pathlib import Path

import pytest
from caffe_files import every_layer, waves
from own_models import DETECTOR

from armbench.formats.caffe.opening import open_caffe
from armbench.formats.onnx.opening import open_onnx
from armbench.formats.sizes import Sizes
from armbench.formats.tflite.opening import open_tflite
from armbench.formats.weight_files import stored_weight
from armbench.support.errors import UsageError

ROUNDS = 100
READERS = {
    "onnx": lambda path: open_onnx(path, Sizes()),
    "tflite": lambda path: open_tflite(path, Sizes()),
    "prototxt": lambda path: open_caffe(path, "", Sizes()),
    "caffemodel": lambda path: stored_weight(str(path), "bn_w.npy", (6,), "bn").load(),
    "safetensors": lambda path: stored_weight(str(path), "bn_w.npy", (6,), "bn").load(),
}


@pytest.fixture
def samples(data):
    safetensors = pytest.importorskip("safetensors.numpy")
    prototxt, caffemodel = every_layer()
    return {
        "onnx": DETECTOR.read_bytes(),
        "tflite": (data / "tflite/hello_world_float.tflite").read_bytes(),
        "prototxt": prototxt.read_bytes(),
        "caffemodel": Path(caffemodel).read_bytes(),
        "safetensors": safetensors.save({"bn_w": waves(6)}),
    }


def read(kind, content):
    Path(f"damaged.{kind}").unlink(missing_ok=True)
    Path(f"damaged.{kind}").write_bytes(content)
    return READERS[kind](Path(f"damaged.{kind}"))


@pytest.mark.parametrize("kind", READERS)
def test_an_empty_halved_or_wrong_file_is_named(samples, kind):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    others = [content for other, content in samples.items() if other != kind]
    for content in (b"", samples[kind][: len(samples[kind]) // 2], pointer, *others):
        with pytest.raises(UsageError, match=rf"damaged\.{kind}"):
            read(kind, content)


@pytest.mark.parametrize("kind", READERS)
def test_flipped_bits_never_give_a_traceback(samples, kind):
    draw, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        content = bytearray(samples[kind])
        for _ in range(draw.randint(1, 3)):
            content[draw.randrange(min(len(content), 25_000))] ^= 1 << draw.randrange(8)  # the detector's nodes
        try:
            read(kind, content)
        except UsageError as error:
            assert f"damaged.{kind}" in str(error)
            refused += 1
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("kind", ["onnx", "tflite", "prototxt"])
def test_a_missing_file_or_a_folder_is_named(kind):
    Path("folder").mkdir()
    for name in ("gone", "folder"):
        with pytest.raises(UsageError, match=f"cannot read {name}"):
            READERS[kind](Path(name))
