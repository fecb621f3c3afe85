"""The manual's tables name exactly the operators that the importers have."""

import re

from support import ROOT

from armbench.formats.onnx.importing.folding import FOLDED
from armbench.formats.onnx.importing.importer import IMPORTED
from armbench.formats.tflite.importing.importer import COMPOSITE, CONVERTERS


def listed_in(page):
    section = (ROOT / "docs" / page).read_text().split("## What is imported")[1].split("\n## ")[0]
    _, *cells = re.findall(r"^\| \w+ \| (.*?) \|", section, re.M)
    return {name for cell in cells for name in cell.split(", ")}


def test_onnx():
    assert listed_in("operators.md") == IMPORTED | FOLDED


def test_tflite():
    assert listed_in("tflite.md") == {*CONVERTERS, COMPOSITE}
