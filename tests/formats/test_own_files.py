from pathlib import Path

import numpy as np
import pytest

from armbench.formats.own_files import Declared, beside, open_own_file
from armbench.graph.model import ModelFile
from armbench.options import Options
from armbench.support.errors import UsageError

FILE = ModelFile("vendor", (Path("net.param"),))


def inputs_of(declared, **options):
    model = open_own_file(FILE, declared, Options(**options))
    assert not model.graph and ".param" in model.import_problem
    return {name: (spec.shape, spec.dtype, spec.channels_last) for name, spec in model.inputs.items()}


def test_inputs_come_from_the_file_where_it_has_them():
    declared = {"x": Declared([None, 8, 8, 3], "uint8")}
    assert inputs_of(declared, batch=2) == {"x": ((2, 8, 8, 3), "uint8", True)}


def test_the_rest_comes_from_the_options():
    np.savez("in.npz", ids=np.zeros((1, 7), np.int64))
    found = inputs_of({"ids": Declared(), "x": Declared()}, input="in.npz", shape={"x": (1, 3, 8, 8)})
    assert found == {"ids": ((1, 7), "int32", False), "x": ((1, 3, 8, 8), "float32", False)}


def test_what_is_missing_is_named():
    with pytest.raises(UsageError, match=r"net\.param does not give the shape of input 'x'.*--shape x="):
        inputs_of({"x": Declared()})
    with pytest.raises(UsageError, match=r"needs its weights beside it, in net\.bin"):
        beside(FILE.paths[0], ".bin")
