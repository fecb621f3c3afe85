"""ONNX's own test cases for the operators that armbench imports, each with its inputs and its expected outputs."""

import warnings

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case import node as standard

from armbench.formats.onnx.importing.importer import IMPORTED


def standard_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = standard.collect_testcases(None)
    for case in cases:
        given, expected = ([as_array(x) for x in side] for side in case.data_sets[0]) if case.data_sets else ([], [])
        arrays = all(isinstance(x, np.ndarray) for x in (*given, *expected))
        if given and arrays and "expanded" not in case.name and case.model.graph.node[0].op_type in IMPORTED:
            yield case, given, expected


def as_array(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value
