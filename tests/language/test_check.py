"""The check of a language model, on the real llama.cpp."""

import pytest
from tiny_language import ONCE, converts_to, damage_a_block, folder, gguf_file

import armbench
from armbench.machines import shipping
from armbench.machines.machine import Machine

pytestmark = pytest.mark.usefixtures("llama")


@pytest.mark.parametrize(
    ("kind", "type"), [("llama", "F32"), ("llama", "Q4_0"), ("qwen2", "Q8_0"), ("qwen3", "F16"), ("qwen3", "Q5_1")]
)
def test_a_sound_file_passes_by_itself(kind, type):
    result = armbench.run(gguf_file("tiny.gguf", kind, type), **ONCE)
    assert (result.status, result.check.passed, result.check.reference) == ("ok", True, "NumPy")
    assert result.model.type == type.lower()
    assert result.model.weight_types[type] > 0.99


def running_instead(monkeypatch, path):
    monkeypatch.setattr(Machine, "place", lambda machine, files: path)


def with_adapter_changed(monkeypatch, old, new):
    name, sources_of = "armbench.runtimes.llama_cpp.adapter", shipping.sources_of
    assert old in sources_of(name)[name]
    changed = sources_of(name) | {name: sources_of(name)[name].replace(old, new)}
    monkeypatch.setattr(shipping, "sources_of", lambda module: changed if module == name else sources_of(module))


@pytest.mark.parametrize("type", ["F16", "Q4_0"])
def test_a_runtime_with_another_rotary_base_is_wrong(type, monkeypatch):
    running_instead(monkeypatch, gguf_file("faulty.gguf", type=type, base=20_000.0))
    assert armbench.run(gguf_file("tiny.gguf", type=type), **ONCE).status == "wrong"


def test_a_runtime_that_misreads_one_block_is_wrong(monkeypatch):
    running_instead(monkeypatch, damage_a_block(gguf_file("faulty.gguf", type="Q4_0")))
    assert armbench.run(gguf_file("tiny.gguf", type="Q4_0"), **ONCE).status == "wrong"


FORGET_FROM = "self._llama.llama_memory_seq_rm(ctypes.c_void_p(self._memory), 0, {}, -1)"


def test_a_cache_that_keeps_a_few_tokens_of_the_last_text_is_wrong(monkeypatch):
    with_adapter_changed(monkeypatch, "self._llama.llama_memory_clear(self._memory, False)", FORGET_FROM.format(3))
    assert armbench.run(gguf_file("tiny.gguf", type="Q4_0"), **ONCE).status == "wrong"


def test_a_cache_that_steps_do_not_add_to_is_wrong_on_their_path(monkeypatch):
    step = "self._take(self._one_step)"
    with_adapter_changed(monkeypatch, step, f"{step}; {FORGET_FROM.format('self.length() - 1')}")
    result = armbench.run(gguf_file("tiny.gguf", type="Q4_0"), **ONCE)
    assert (result.status, result.check.detail) == ("wrong", "the steps' logits")


@pytest.mark.parametrize(
    ("fault", "where"),
    [
        ({}, None),
        ({"base": 20_000.0}, "logits"),
        ({"then": damage_a_block}, "model.layers.1.mlp.down_proj.weight"),
    ],
)
def test_a_conversion_is_held_to_the_model_that_it_came_from(fault, where, monkeypatch, own_cache):
    converts_to(monkeypatch, **fault)
    result = armbench.run(folder("tiny"), type="q8_0", **ONCE)
    assert result.status == ("wrong" if where else "ok")
    assert not where or where in result.check.detail


def test_a_converted_tokenizer_that_splits_text_otherwise_is_wrong(monkeypatch, own_cache):
    converts_to(monkeypatch)
    with_adapter_changed(monkeypatch, "data = text.encode()", "data = text.lower().encode()")
    result = armbench.run(folder("tiny"), type="q8_0", **ONCE)
    assert result.status == "wrong"
    assert "its tokenizer" in result.check.detail


def test_a_file_with_no_tokenizer_is_timed_and_checked_but_not_scored():
    model = gguf_file("bare.gguf", has_tokenizer=False)
    assert armbench.run(model, **ONCE).check.passed
    with pytest.raises(armbench.UsageError, match="bare has no tokenizer"):
        armbench.evaluate(model)


def test_a_runtime_that_rules_out_a_word_of_the_vocabulary_is_wrong(monkeypatch):
    """The text has no such word, so only the divergence shows it, as an infinity or a NaN."""
    with_adapter_changed(monkeypatch, ").copy()", ") + np.where(np.arange(self.vocabulary_size) < 2, -np.inf, 0)")
    assert armbench.run(gguf_file("tiny.gguf"), **ONCE).status == "wrong"
