"""A recipe's SGD block, and CNTK's update rule in optax."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from armbench.formats.cntk.config import Block


class Rates(NamedTuple):
    """The settings of one minibatch. `decay` is for the gradient summed over its samples."""

    per_sample: float
    momentum: float
    decay: float
    dropout: float
    time_constant: float  # negative where each batch norm keeps its own


class Sgd:
    def __init__(self, block: Block, parallel: bool) -> None:
        self.epochs = block.integer("maxEpochs", low=1)
        self.epoch_size = block.integer("epochSize", 0)
        self._sizes = block.schedule("minibatchSize", 256, low=1, high=2**31, whole=True)
        if 0 < self.epoch_size < max(size for size, _ in self._sizes.runs):
            raise block.item("epochSize").error("must be 0, or at least minibatchSize")
        rate = block.one_of("learningRatesPerSample", "learningRatesPerMB")
        self._rate_form = rate.key.lower() if rate else "learningRatesPerSample or learningRatesPerMB"
        self._rates = block.schedule(self._rate_form)
        momentum = block.one_of("momentumPerMB", "momentumPerSample", "momentumAsTimeConstant")
        self._momentum_form = momentum.key.lower() if momentum else "momentumpermb"
        limit = math.inf if self._momentum_form == "momentumastimeconstant" else 1
        self._momenta = block.schedule(self._momentum_form, 0.9, high=limit)
        self._l2 = block.number("L2RegWeight", 0)
        self._dropouts = block.schedule("dropoutRate", 0, high=1)
        self._time_constants = block.schedule("batchNormalizationTimeConstant", -1)
        self.report_every = block.integer("numMBsToShowResult", 10)
        self.keep_checkpoints = block.flag("keepCheckPointFiles", False)
        block.choice("gradUpdateType", "None")
        block.choice("useNAG", "false")
        block.choice("L1RegWeight", "0", "0.0")
        block.choice("clippingThresholdPerSample", "inf", "1#INF")
        self._one_bit_from = math.inf
        if (item := block.items.get("paralleltrain")) and block.find("parallelTrain") and parallel:
            self._read_parallel(item.block())

    def _read_parallel(self, block: Block) -> None:
        block.choice("parallelizationMethod", "DataParallelSGD")
        block.ignore("distributedMBReading", "syncPerfStats")
        start = block.integer("parallelizationStartEpoch", 1, low=1)
        options = block.block("dataParallelSGD") if block.find("dataParallelSGD") else block
        options.choice("useZeroThresholdFor1BitQuantization", "true")
        if options.choice("gradientBits", "32", "1") == "1":
            self._one_bit_from = start - 1

    def minibatch_size(self, epoch: int) -> int:
        return int(self._sizes.at(epoch))

    def one_bit(self, epoch: int) -> bool:
        return epoch >= self._one_bit_from

    def rates(self, epoch: int, samples: int) -> Rates:
        """For a minibatch of `samples`, which is short at the end of an epoch."""
        size, rate, momentum = self.minibatch_size(epoch), self._rates.at(epoch), self._momenta.at(epoch)
        if self._momentum_form == "momentumastimeconstant":
            momentum = math.exp(-samples / momentum) if momentum else 0.0
        else:
            momentum **= samples / size if self._momentum_form == "momentumpermb" else samples
        rate /= size if self._rate_form == "learningratespermb" else 1
        return Rates(rate, momentum, self._l2 * samples, self._dropouts.at(epoch), self._time_constants.at(epoch))


def update(weight: Array, velocity: Array, gradient: Array, rates: Rates, multipliers: tuple[float, float]) -> Any:
    """The new weight and velocity. A moving average is momentum with unit gain."""
    rule = optax.chain(
        optax.add_decayed_weights(rates.decay * multipliers[1]),
        optax.scale(rates.per_sample * multipliers[0]),
        optax.ema(rates.momentum, debias=False),
    )
    state = optax.tree_utils.tree_set(rule.init(weight), ema=velocity)
    velocity, _ = rule.update(gradient, state, weight)
    return weight - velocity, jnp.asarray(velocity)
