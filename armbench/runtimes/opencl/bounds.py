"""What limits a layer's speed: the work that it must do, and a plan that measures how fast the device can do any."""

from __future__ import annotations

import io
import math

import numpy as np

from armbench.graph import ops
from armbench.graph.graph import Node
from armbench.runtimes.opencl.choices import Method
from armbench.runtimes.opencl.device import DeviceTraits
from armbench.runtimes.opencl.fusion import Layer
from armbench.runtimes.opencl.patterns import Attention
from armbench.runtimes.opencl.plan import Plan
from armbench.runtimes.opencl.records import PlanFile, Work
from armbench.runtimes.opencl.tensor import Tensor

ITEMS, CHAINS, STEPS = 4096, 12, 512
VECTORS_AN_ITEM = 16  # Few, so that a GPU has many items to run while others wait for memory.
READ_BYTES = tuple(1 << power for power in (18, 20, 22, 24, 26))  # From within a core's cache to past any board's.


def work_of(plan: Plan, layer: Layer, method: Method | None, first: Layer | None) -> Work:
    """The multiply-adds of its method, and the bytes of reading each operand and writing the result, once each.

    `first` is a layer whose result never leaves this one's kernel.
    """
    node, macs = layer.node, layer.node.macs
    if isinstance(node.op, ops.Gather | ops.GatherElements):  # It reads only what it gives.
        return Work(macs=0, bytes=2 * _bytes(plan, node))
    if isinstance(node.op, ops.Movement):  # Whether it copies at all, or only in part, depends on its neighbours.
        return Work(macs=0, bytes=0)
    if isinstance(node.op, Attention):
        q, k, _ = node.inputs
        macs = (q.size + node.size) * k.shape[-1]
    operands = {*node.inputs, layer.bias, layer.residual}
    if first:
        operands, macs = operands - {node.inputs[0]} | {*first.node.inputs}, macs + first.node.macs
    size = sum(_bytes(plan, x) for x in (node, *operands) if x)
    if method == "winograd":  # 36 floats take the place of each 9 weights, and make 16 pixels.
        (images, _, height, width), w = node.shape, node.inputs[1]
        macs = images * math.ceil(height / 4) * math.ceil(width / 4) * 4 * w.size
        size += 4 * 4 * w.size - _bytes(plan, w)
    return Work(macs=macs, bytes=size)


def _bytes(plan: Plan, node: Node) -> int:
    return node.size * np.dtype(plan.stored(node.dtype)).itemsize


def probes(device: DeviceTraits) -> PlanFile:
    """Its launches are named for the entries of its `work`."""
    plan = Plan(device, io.BytesIO())
    y = Tensor.empty((16,), None, ops.FLOAT)  # Zeros, which are never overwritten.

    # Only a GPU's halves come twice as many to a vector.
    width = 8 if device.half_products and not device.is_cpu else device.width
    defines = {"WIDTH": width, "CHAINS": CHAINS, "HALF_PRODUCTS": int(device.half_products)}
    few_items = ITEMS // 16  # A short launch slips between interruptions.
    many_items = ITEMS if device.is_cpu else ITEMS * device.cores  # A long one fills the device.
    for items in (few_items, many_items):
        plan.begin(f"multiplying in {items} items", "")
        plan.add_work(Work(macs=items * CHAINS * STEPS * width, bytes=0))
        plan.launch("peak_arithmetic", (items,), {"y": y, "items": items, "steps": STEPS, "factor": 0.5}, defines)

    for size in READ_BYTES:
        if size <= min(4 * plan.capacity, device.memory_bytes // 4):
            plan.begin(f"reading {size} bytes", "")
            plan.add_work(Work(macs=0, bytes=size))
            _read(plan, Tensor.empty((size // 4,), None, ops.FLOAT), y)
    return plan.describe({}, {})


def _read(plan: Plan, x: Tensor, y: Tensor) -> None:
    """A CPU's items each take a stretch, and a GPU's take neighbouring vectors."""
    width = plan.device.width
    items = 64 if plan.device.is_cpu else max(ITEMS, x.size // (width * VECTORS_AN_ITEM))
    count = x.size // (items * width)
    item_pitch, pitch = (count * width, width) if plan.device.is_cpu else (width, items * width)
    arguments = {"x": x, "y": y, "items": items, "count": count, "item_pitch": item_pitch, "pitch": pitch}
    plan.launch("peak_reading", (items,), arguments)
