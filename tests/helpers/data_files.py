"""The tests' data by name: `DATA / "mnist"` is a folder, and `DATA / "onnx/mnist.onnx"` a file.

Each is looked for in tests/data, then in the folders that ARMBENCH_TEST_DATA lists. Failing that, it is fetched into a
cache from the address that tests/data/public.txt pins, or made from such a file.
"""

import os
from pathlib import Path

import numpy as np
import pooch
import requests
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from support import CACHED_DATA, ROOT, missing

from armbench.support.files import atomic_write

OWN = ROOT / "tests" / "data"
EXPORTED = ("modern/yolo11n_random.onnx", "modern/mobilevit_xxs_random.onnx")

LENET_LAYERS = {"conv1": (20, 1, 5, 5), "conv2": (50, 20, 5, 5), "ip1": (500, 800), "ip2": (10, 500)}
# ImageNet's class of each photograph. They are model-labelled.
PHOTO_CLASSES = {
    "bison.webp": 347,
    "crocodile.webp": 49,
    "dragon.webp": 48,
    "jaguar.webp": 290,
    "kangaroo.webp": 104,
    "koala.webp": 105,
    "lemur.webp": 383,
    "panda.webp": 388,
    "polar_bear.webp": 296,
    "scarlet_macaw.webp": 88,
    "chelsea.png": 281,
    "coffee.png": 967,
}


class DataFiles:
    def __init__(self, registry=OWN / "public.txt", cache=CACHED_DATA):
        self.public = pooch.create(cache, base_url="")
        self.public.load_registry(registry)

    def __truediv__(self, name):
        listed = filter(None, os.environ.get("ARMBENCH_TEST_DATA", "").split(os.pathsep))
        for folder in (OWN, *map(Path, listed)):
            if (folder / name).exists():
                return folder / name
        if name in EXPORTED:
            if not (self.public.abspath / name).exists():
                missing(f"{name}, which tools/test-exports makes")
        else:
            self._fetch(name)
        return self.public.abspath / name

    def names(self, folder):
        return sorted(name for name in (*self.public.registry_files, *EXPORTED) if name.startswith(f"{folder}/"))

    def _fetch(self, name):
        # The files of a set refer to each other, so it comes whole. Each model in these folders stands alone.
        folder = Path(name).parts[0]
        wanted = name if folder in ("modern", "tflite") else folder
        for file in self.public.registry_files:
            if Path(file).is_relative_to(wanted):
                try:
                    self.public.fetch(file)
                except (requests.ConnectionError, requests.Timeout):
                    missing(f"the network, to fetch {self.public.get_url(file)}")
        if folder in DERIVED:
            DERIVED[folder](self.public.abspath / folder)


def _fields(message, number):
    return [field.data for field in UnknownFieldSet(Empty.FromString(message)) if field.field_number == number]


def save_lenet_blobs(folder):
    """Under ACL's names. The caffemodel is read by its fields' numbers, since armbench's reader is tested on these."""
    layer_field, name_field, blob_field, values_field = 100, 1, 7, 5
    target = folder / "cnn_data" / "lenet_model"
    for layer in _fields((folder / "lenet_iter_9000.caffemodel").read_bytes(), layer_field):
        name = _fields(layer, name_field)[0].decode()
        if name in LENET_LAYERS and not (target / f"{name}_b.npy").exists():
            blobs = _fields(layer, blob_field)
            weights, biases = (np.frombuffer(_fields(blob, values_field)[0], np.float32) for blob in blobs)
            for ending, values in (("w", weights.reshape(LENET_LAYERS[name])), ("b", biases)):
                with atomic_write(target / f"{name}_{ending}.npy") as file:
                    np.save(file, values)


def list_photos(folder):
    if not (folder / "map.txt").exists():
        with atomic_write(folder / "map.txt") as file:
            file.writelines(f"{name}\t{label}\n".encode() for name, label in PHOTO_CLASSES.items())


DERIVED = {"lenet": save_lenet_blobs, "photos": list_photos}
DATA = DataFiles()
