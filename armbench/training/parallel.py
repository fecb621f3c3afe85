"""Data-parallel SGD: the processes that share each minibatch, and how they add up their gradients."""

from __future__ import annotations

import math
import signal
import socket
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from armbench.formats.cntk.config import Block
from armbench.support.errors import UsageError

AXIS = "processes"
SHARED, SPLIT = PartitionSpec(), PartitionSpec(AXIS)
Residuals = tuple[Array, Array]


class Team:
    """The processes of one run, each with one CPU device. A lone process is a team of one."""

    def __init__(self, config: Block) -> None:
        self.parallel = config.flag("parallelTrain", False)
        self.size = config.integer("numProcesses", 1, low=1)
        self.rank = config.integer("processId", None if self.size > 1 else 0)
        self._coordinator = config.text("coordinator", None if self.size > 1 else "")
        if self.rank >= self.size:
            raise config.item("processId").error(f"must be below numProcesses, which is {self.size}")
        if self.size > 1 and not self.parallel:
            raise config.item("numProcesses").error("needs parallelTrain=true")
        host, _, port = self._coordinator.rpartition(":")
        if self.size > 1 and not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise config.item("coordinator").error("must be HOST:PORT, where process 0 listens")
        if self.size > 1 and self.leads:
            try:  # JAX would crash instead
                socket.create_server((host, int(port))).close()
            except OSError as error:
                raise config.item("coordinator").error(f"is not a place to listen: {error.strerror}") from None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def join(self) -> None:
        jax.config.update("jax_platforms", "cpu")
        if self.size > 1:
            on_sigterm = signal.getsignal(signal.SIGTERM)
            jax.distributed.initialize(
                self._coordinator,
                self.size,
                self.rank,
                cluster_detection_method="deactivate",
                coordinator_bind_address=self._coordinator,
            )
            signal.signal(signal.SIGTERM, on_sigterm)  # JAX's preemption service has taken it over, to swallow it
        devices = {device.process_index: device for device in jax.devices("cpu")}
        self._mesh = Mesh(np.array([devices[rank] for rank in range(self.size)]), (AXIS,))

    def compile(self, function: Callable[..., Any], takes: Any, gives: Any, reuses: tuple[int, ...] = ()) -> Any:
        """Run `function` in every process. `takes` and `gives` say what is SHARED and what is SPLIT by rows."""
        each = jax.shard_map(function, mesh=self._mesh, in_specs=takes, out_specs=gives, check_vma=False)
        return jax.jit(each, donate_argnums=reuses)

    def place(self, local: np.ndarray, how: PartitionSpec) -> Array:
        """The whole array where it is SHARED, and this process's rows where it is SPLIT."""
        shape = (len(local) * self.size, *local.shape[1:]) if how == SPLIT else local.shape
        return jax.make_array_from_single_device_arrays(
            shape, NamedSharding(self._mesh, how), [jnp.array(local, device=self._mesh.local_devices[0])]
        )

    def gather(self, split: Array) -> np.ndarray:
        return multihost_utils.process_allgather(split, tiled=True)

    def agree(self, number: int, what: str) -> None:
        """Wait for the others, and check that they have come to the same number."""
        if self.size > 1 and len(set(found := multihost_utils.process_allgather(np.int32(number)).tolist())) > 1:
            raise UsageError(f"the processes differ in {what}, {found}: they need one recipe and one shared folder")


def own_part(array: Array) -> np.ndarray:
    return np.asarray(array.addressable_data(0))


def quantise(columns: Array) -> tuple[tuple[Array, Array], Array]:
    """Each column (here on the last axis) as packed signs and two means, and the error that this leaves."""
    high = columns >= 0
    means = [jnp.where(side, columns, 0).sum(-1) / jnp.maximum(side.sum(-1), 1) for side in (~high, high)]
    message = jnp.packbits(high, -1), jnp.stack(means, -1)
    return message, columns - dequantise(*message, columns.shape[-1])


def dequantise(signs: Array, means: Array, rows: int) -> Array:
    return jnp.where(jnp.unpackbits(signs, -1, rows), means[..., 1:], means[..., :1])


def residual_shapes(shape: tuple[int, ...], processes: int) -> tuple[tuple[int, ...], ...]:
    """What one process keeps for a weight: the error of its own gradient, and of the sum for its stripe."""
    stripe = math.ceil(math.prod(shape[1:]) / processes)
    return (processes, stripe, shape[0]), (1, stripe, shape[0])


def one_bit_sum(gradient: Array, residuals: Residuals) -> tuple[Array, Residuals]:
    """Each process sums one stripe of the columns, and sends that sum to all. Both trips take one bit a value."""
    processes, stripe, rows = residuals[0].shape
    columns = gradient.reshape(rows, -1).T
    stripes = jnp.pad(columns, [(0, processes * stripe - len(columns)), (0, 0)]).reshape(processes, stripe, rows)
    message, own_error = quantise(stripes + residuals[0])
    signs, means = lax.all_to_all(message, AXIS, 0, 0, tiled=True)
    message, sum_error = quantise(dequantise(signs, means, rows).sum(0, keepdims=True) + residuals[1])
    signs, means = lax.all_gather(message, AXIS, tiled=True)
    total = dequantise(signs, means, rows).reshape(-1, rows)[: len(columns)]
    return total.T.reshape(gradient.shape), (own_error, sum_error)
