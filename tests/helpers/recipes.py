"""Runs recipes, and reads back what they print and save."""

import re
from pathlib import Path

import numpy as np

from armbench.formats.trained.saved_model import open_saved_model


def figures(output, start):
    """The `name = value * count` figures of each line that has this start, with percentages as fractions."""
    lines = [line for line in output.splitlines() if line.startswith(start)]
    pattern = r"(\w+) = ([\d.]+)(%?) \* \d+"
    return [{name: float(v) / (100 if percent else 1) for name, v, percent in re.findall(pattern, x)} for x in lines]


def weights(path):
    return {Path(weight.file).stem: weight.load() for weight in open_saved_model(path).graph.weights.values()}


def write_samples(path, features, labels):
    rows = (
        f"|features {' '.join(map(str, x))} |labels {' '.join(map(str, y))}\n"
        for x, y in zip(features, labels, strict=True)
    )
    Path(path).write_text("".join(rows))


def text_recipe(network, sgd, features, labels):
    """Write recipe.cntk, which trains on these rows in their order and then tests on them."""
    features, labels = np.asarray(features), np.asarray(labels)
    write_samples("samples.txt", features, labels)
    Path("recipe.cntk").write_text(
        f"""command = Train:Test
        modelPath = model
        reader = [ readerType = CNTKTextFormatReader ; file = samples.txt ; randomize = false
            input = [ features = [ dim = {features.shape[1]} ] ; labels = [ dim = {labels.shape[1]} ] ] ]
        Test = [ action = test ]
        Train = [
            {network}
            SGD = [ {sgd} ]
        ]"""
    )
    return "recipe.cntk"


ONE_WEIGHT = """BrainScriptNetworkBuilder = [ features = Input(1) ; labels = Input(1)
    w = Parameter(1, 1, initValue = 1) ; criterionNodes = (SquareError(labels, w * features)) ]"""

# Has all that makes resuming and sharing hard: batch norm, dropout, and a last minibatch of one sample.
NORMALISED = """BrainScriptNetworkBuilder = [
    features = Input(6) ; labels = Input(3)
    Vector(value) = Parameter(9, initValue = value)
    W = Parameter(9, 6, init = "heNormal") ; V = Parameter(3, 9, init = "heNormal") ; b = Parameter(3)
    sc = Vector(1) ; shift = Vector(0) ; m = Vector(0) ; v = Vector(0)
    h = BatchNormalization(W * features, sc, shift, m, v, normalizationTimeConstant = 50)
    z = V * Dropout(ReLU(h)) + b
    ce = CrossEntropyWithSoftmax(labels, z, tag = "criterion")
    errs = ClassificationError(labels, z, tag = "evaluation")
]"""


def normalised_recipe(sgd=""):
    features = np.random.default_rng(0).normal(size=(76, 6))
    sgd = f"maxEpochs = 4 ; minibatchSize = 15 ; learningRatesPerMB = 0.5*2:0.2 ; dropoutRate = 0:0.3 ; {sgd}"
    return text_recipe(NORMALISED, f"L2RegWeight = 0.001 ; {sgd}", features, np.eye(3)[features[:, :3].argmax(1)])
