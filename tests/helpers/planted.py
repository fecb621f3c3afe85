"""Faults planted in a graph, as a bug in an exporter would leave them."""

import numpy as np
import pytest
from faults import with_operand

from armbench.formats.registry import WRITTEN
from armbench.graph.rewrite import rewrite


def spoiled(graph, layers, position, spoil):
    """The graph with one input of these layers' nodes changed."""

    def rule(_, node):
        if not any(name in layers for name in node.layers) or len(node.inputs) <= position:
            return node
        return with_operand(node, position, spoil)

    return rewrite(graph, rule)


def columns_in_hwc_order(graph):
    return spoiled(graph, ["ip1"], 1, lambda w: w.reshape(500, 50, 4, 4).transpose(0, 2, 3, 1).reshape(500, 800))


def lost_biases(graph, layers=("conv1", "conv2", "ip1", "ip2")):
    return spoiled(graph, layers, 2, np.zeros_like)


@pytest.fixture
def plant(monkeypatch, own_cache):
    """Make the exporters write a faulty graph, as a bug in them would."""

    def plant(fault):
        for format in WRITTEN:
            real = type(format).write
            monkeypatch.setattr(
                type(format),
                "write",
                lambda self, graph, *rest, real=real, **more: real(self, fault(graph), *rest, **more),
            )

    return plant
