"""Which options and types fit a language model, and the memory that it needs."""

from __future__ import annotations

from dataclasses import fields, replace

from armbench.formats.language_files import HUB_FORMAT
from armbench.graph.model import Model
from armbench.language.facts import FLOATS, TYPES, bits_of
from armbench.options import OF_TOKENS, MachineOptions, Options, StoreOptions, flag
from armbench.support.errors import UnsupportedError, UsageError

_APPLY = {option.name for group in (MachineOptions, StoreOptions) for option in fields(group)} | {*OF_TOKENS}
_APPLY |= {"type", "max_loss", "min", "target", "runtime", "threads", "cpus", "strict", "runtime_option"}
_APPLY |= {"tolerance", "no_check", "once", "processes", "warmup", "interval", "budget", "cooldown", "sustain"}
_CACHED_BYTES = 2  # for each value. Some runtimes take twice that


def fitted(model: Model, options: Options) -> Options:
    """Refuses what does not fit it. One cold step would give no rates, so --once makes one whole pass."""
    assert model.language
    if unfit := [option.name for option in options.changed() if option.name not in _APPLY]:
        raise UsageError(f"{flag(unfit[0])} does not apply to {model.name}, which is a language model")
    holds = f"{model.name}'s context holds {model.language.context:,} tokens"
    if options.prompt_tokens > model.language.context:
        raise UsageError(f"{holds}, and the prompt has {options.prompt_tokens:,}", "Give fewer with --prompt-tokens")
    if (needed := options.depth + options.generate) > model.language.context:
        raise UsageError(f"{holds}, and generating would take it to {needed:,}", "Lower --depth or --generate")
    return replace(options, once=False, processes=1, warmup=0) if options.once else options


def context_for(model: Model, options: Options) -> int:
    """Room for the prompt and its answer, as a product would have. Other models need none."""
    needed = max(options.prompt_tokens, options.depth) + options.generate
    return min(needed, model.language.context) if model.language else 0


def language_type(model: Model, options: Options) -> str:
    """A general type, such as int4, stands for a file's own that has as many bits."""
    assert model.file
    own, asked = model.file.type, options.type or model.hints.type or model.file.type
    if own in FLOATS:
        return asked
    if asked != own and not (asked in TYPES and bits_of(asked) == bits_of(own)):
        problem = f"{model.name} is {own} and cannot be made {asked}: its rounding is part of the model"
        raise UnsupportedError(problem, "Start from the float model")
    return own


def least_bytes(model: Model, type: str, options: Options) -> int:
    """Of its weights and its cache, known before it is converted or loaded."""
    assert model.language and model.file
    if type == model.file.type and model.file.format != HUB_FORMAT:
        weights = sum(path.stat().st_size for path in model.file.paths)
    else:
        weights = (model.file.parameters or 0) * (2 * bits_of(type) + (type not in FLOATS)) // 16  # with the scales
    return weights + context_for(model, options) * model.language.cached_values * _CACHED_BYTES
