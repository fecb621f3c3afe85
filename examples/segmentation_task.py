"""A task of one's own: the mean IoU of a model that gives each pixel a class.

    armbench eval model.onnx --task examples/segmentation_task.py --dataset set/images

For set/images/a.jpg, the truth is set/masks/a.png, whose pixels are class numbers. `--task segment` does this
already, so copy the file for a model or a metric that it does not cover. docs/quality.md describes each function, and
any of them can be left out.
"""

import numpy as np
from PIL import Image

CLASSES = 21
UNLABELLED = 255
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def preprocess(picture, width, height):
    pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
    return (pixels / 255 - MEAN) / STD


def decode(outputs):
    """From scores of (1, classes, height, width) to each pixel's class."""
    scores = next(iter(outputs.values()))
    return scores[0].argmax(0).astype(np.uint8)


def agreement(expected, actual):
    return np.mean(expected == actual)


def truth(picture_path):
    with Image.open(picture_path.parent.parent / "masks" / f"{picture_path.stem}.png") as mask:
        return np.asarray(mask)


def score(classes, mask):
    """IoU is a ratio of sums over all the pictures, so each picture gives only its counts."""
    classes = np.asarray(Image.fromarray(classes).resize(mask.shape[::-1], Image.Resampling.NEAREST))
    classes, mask = classes[mask != UNLABELLED], mask[mask != UNLABELLED]
    counts = {"right": np.sum(classes == mask), "all": mask.size}
    for number in range(CLASSES):
        counts[f"both {number}"] = np.sum((classes == number) & (mask == number))
        counts[f"either {number}"] = np.sum((classes == number) | (mask == number))
    return counts


def summarise(means):
    seen = [number for number in range(CLASSES) if means[f"either {number}"]]
    return {
        "miou": np.mean([means[f"both {number}"] / means[f"either {number}"] for number in seen]),
        "pixel_accuracy": means["right"] / means["all"],
    }
