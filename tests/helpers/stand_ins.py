"""The files that the manual's examples name as the reader's own. Each is made when an example first names it."""

import gzip
import json
import re
import shutil
from pathlib import Path

import numpy as np
import real_models
import sounds
import tiny_language
from data_files import DATA
from PIL import Image
from support import ROOT

# These are copied, since an example may write over its file. The digit classifier is the quickest real model there is.
COPIES = {
    "model.onnx": "onnx/mnist.onnx",
    "net.onnx": "onnx/mnist.onnx",
    "before.onnx": "onnx/mnist.onnx",
    "after.onnx": "onnx/mnist.onnx",
    "model.tflite": "tflite/pretrainedResnet.tflite",
    "net.tflite": "tflite/pretrainedResnet.tflite",
    "ssd_int8.tflite": "faults/ssd_int8.tflite",
    "deploy.prototxt": "caffe/lenet.prototxt",
    "net.caffemodel": "caffe/lenet_iter_10000.caffemodel",
    "lenet-weights": "lenet",
    "mnist": "mnist",
    "photos": "photos",
    "yolox_nano.onnx": "modern/yolox_nano.onnx",
    "ultraface_rfb_320.onnx": "modern/ultraface_rfb_320.onnx",
    "mobilenet_v1_0.25_128_quant.tflite": "modern/mobilenet_v1_0.25_128_quant.tflite",
    "coco50": "coco50",
    "street.jpg": "coco50/images/000000184613.jpg",
    "LogisticRegression.cntk": "seeds/LogisticRegression.cntk",
    "Train_cntk_text.txt": "cntk/logreg/Train_cntk_text.txt",
    "Test_cntk_text.txt": "cntk/logreg/Test_cntk_text.txt",
}
# What a file refers to, which no command line names.
COMPANIONS = {"LogisticRegression.cntk": ("Train_cntk_text.txt", "Test_cntk_text.txt")}


def provide_for(commands):
    for name in [*COPIES, *MAKERS]:
        if re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w.-])", commands):
            provide(name)


def provide(name):
    if Path(name).exists():
        return
    if name in MAKERS:
        MAKERS[name](Path(name))
    else:
        _copy(DATA / COPIES[name], Path(name))
    for companion in COMPANIONS.get(name, ()):
        provide(companion)


def _copy(source, target):
    """Without the originals' read-only modes."""
    if source.is_dir():
        target.mkdir()
        for member in source.iterdir():
            _copy(member, target / member.name)
    else:
        shutil.copyfile(source, target)


def _digits(count):
    with gzip.open(DATA / "mnist/t10k-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read(16 + 784 * count)[16:], np.uint8).reshape(count, 28, 28)
    with gzip.open(DATA / "mnist/t10k-labels-idx1-ubyte.gz") as file:
        return zip(pixels, file.read(8 + count)[8:], strict=True)


def unlabelled_digits(folder):
    folder.mkdir()
    for number, (pixels, _) in enumerate(_digits(20)):
        Image.fromarray(pixels).save(folder / f"{number:02}.png")


def digits_by_class(folder):
    for number, (pixels, label) in enumerate(_digits(100)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / str(label) / f"{number:02}.png")


def list_of_digits(path):
    provide("val")
    path.write_text("".join(f"{picture} {picture.parent.name}\n" for picture in sorted(Path("val").glob("*/*.png"))))


def half_of_coco(path):
    """The pictures whose ids are odd, or even, as the file's name says."""
    provide("coco50")
    whole, remainder = json.loads(Path("coco50/instances.json").read_text()), int(path.stem == "odd")
    pictures = [picture for picture in whole["images"] if picture["id"] % 2 == remainder]
    whole["images"] = [{**picture, "file_name": f"coco50/images/{picture['file_name']}"} for picture in pictures]
    whole["annotations"] = [box for box in whole["annotations"] if box["image_id"] % 2 == remainder]
    path.write_text(json.dumps(whole))


def sentence_encoder(path):
    """all-MiniLM-L6-v2 in floats, or under the name that its repository gives the quantised one."""
    shutil.copyfile(
        real_models.minilm("onnx/model_quantized.onnx" if "quantized" in path.name else "onnx/model.onnx"), path
    )


def camera_frames(folder):
    folder.mkdir()
    for path in sorted((DATA / "coco50/images").iterdir())[:24]:
        Image.open(path).convert("RGB").resize((1280, 720)).save(folder / path.name, quality=90)


def example_programs(folder):
    shutil.copytree(ROOT / "examples", folder)


MAKERS = {
    "pictures": unlabelled_digits,
    "val": digits_by_class,
    "val.txt": list_of_digits,
    "minilm.onnx": sentence_encoder,
    "model_quantized.onnx": sentence_encoder,
    "odd.json": half_of_coco,
    "even.json": half_of_coco,
    "examples": example_programs,
    "camera": camera_frames,
    "model.gguf": lambda path: tiny_language.gguf_file(path, type="Q8_0"),
    "notes.txt": lambda path: shutil.copyfile(tiny_language.BUILT_IN_TEXT, path),
    "talk.wav": sounds.speech,
    "sounds": sounds.spoken_cards,
    "silero_vad.onnx": lambda path: shutil.copyfile(real_models.silero_vad(), path),
}
