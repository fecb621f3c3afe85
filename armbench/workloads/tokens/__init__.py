"""A language model: a prompt, and then one token after another."""

from __future__ import annotations

from collections.abc import Sequence

from armbench.options import Options
from armbench.results import record
from armbench.results.quantities import FIRST_TOKEN, GENERATION_RATE, KNOWN, PROMPT_RATE
from armbench.results.record import Result
from armbench.worker.messages import Block, Loop
from armbench.workloads.workload import POWER_BLOCK_S, TimeBlock, Workload

MOST_PASSES = 20  # of a model so small that they are over before its power can be read


class Tokens(Workload):
    """A block is one pass, as llama-bench makes it. Its inferences are the steps."""

    name = "tokens"
    main = GENERATION_RATE
    takes_whole_turns = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.quantities = {name: KNOWN[name] for name in (GENERATION_RATE, FIRST_TOKEN, PROMPT_RATE)}
        lengths = {"prompt": options.prompt_tokens, "steps": options.generate, "depth": options.depth}
        settings = {**lengths, "warms_up": options.warmup != 0}
        self.loop = Loop(f"{__name__}.loop", settings, inferences=sum(lengths.values()))

    def fill(self, time: TimeBlock, typical_s: float, measures_power: bool) -> None:
        generating_s = 0.0
        for _ in range(MOST_PASSES if measures_power else 1):
            block = time(0, 1)
            if (generating_s := generating_s + block.end - block.start) > POWER_BLOCK_S:
                return

    def conclude(self, result: Result, blocks: Sequence[Block]) -> None:
        options = self.options
        result.tokens = record.Tokens(prompt=options.prompt_tokens, generated=options.generate, depth=options.depth)
