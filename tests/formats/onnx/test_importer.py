"""The importer, given files that are damaged."""

import onnx_fuzz
import pytest
from fuzzing import outcomes_of

LONG = [pytest.param(files, 4000, marks=pytest.mark.slow) for files in ("own", "standard")]


@pytest.mark.parametrize(("files", "rounds"), [("own", 400), *LONG])
def test_damaged_files_give_no_traceback_and_no_hang(files, rounds):
    counts = outcomes_of(onnx_fuzz, files, rounds)
    assert min(counts[outcome] for outcome in ("imported", "kept", "refused")) > rounds / 20
