"""The makers' own converters, and transformers as the judge of armbench's reference. All of it needs torch."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny_language
from network import internet_sockets
from support import PYTHONS, cli, job_for, missing, needs, virtual
from tiny_language import ONCE, SMOL, folder

import armbench
from armbench.formats.hub.folder import open_folder
from armbench.language.transformer import Reading
from armbench.measure.language.tokens import BUILT_IN_TEXT

pytestmark = pytest.mark.slow

LLAMA_3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
LLAMA_3 |= {"original_max_position_embeddings": 128}
RUNTIMES = [pytest.param("llama.cpp", marks=pytest.mark.builds), "onnxruntime-genai"]
KINDS = [("llama", {"rope_scaling": LLAMA_3}), ("qwen2", {}), ("qwen3", {})]


@pytest.fixture(autouse=True)
def with_torch():
    needs("torch", "transformers", "onnxruntime_genai")


@pytest.fixture(autouse=True)
def with_armbenchs_own_build(request):
    if request.node.get_closest_marker("builds") and not importlib.util.find_spec("armbench_llama_cpp"):
        missing("armbench's own build of llama.cpp: armbench setup --runtime llama.cpp")


def logits_by_transformers(model, tokens):
    import torch
    import transformers

    with torch.no_grad():
        loaded = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        return loaded(torch.tensor([tokens])).logits[0].numpy()


@pytest.mark.parametrize(("kind", "settings"), [*KINDS, ("mistral", {"rope_scaling": {"type": "linear", "factor": 2}})])
def test_the_reference_agrees_with_transformers(kind, settings):
    source, tokens = folder("tiny", kind, **settings), list(range(100, 300))
    (ours,) = open_folder(Path(source), source).language.transformer().logits([Reading(tokens)])
    assert ours == pytest.approx(logits_by_transformers(source, tokens), abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "settings", "type"), [(*KINDS[0], "f16"), (*KINDS[1], "int8"), (*KINDS[2], "k_quant_mixed")]
)
def test_genai_runs_what_its_builder_makes_and_that_folder_by_itself(kind, settings, type):
    source = folder("tiny", kind, **settings)
    result = armbench.run(source, runtime="onnxruntime-genai", type=type, **ONCE)
    assert (result.status, result.check.passed) == ("ok", True)
    with job_for(source, runtime="onnxruntime-genai", type=type) as job:
        shutil.copytree(job.artifact.path.parent, "alone")
    assert armbench.run("alone", **ONCE).check.passed


def test_a_genai_folder_that_gives_only_the_last_logits_is_checked_and_scored():
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", folder("tiny"), "-o", "pruned"]
    options = ["--extra_options", "hf_token=false", "prune_lm_head=true", "op_types_to_quantize=MatMul/Gather"]
    subprocess.run([*builder, "-p", "int4", "-e", "cpu", *options], check=True, capture_output=True)
    result = armbench.evaluate("pruned", reference="tiny", limit=200, threads=1)
    assert result.check.passed
    assert 0.01 < result.accuracy.metrics["kl"] < 1


def test_a_folder_that_genais_builder_silently_gets_wrong_is_not_passed():
    """It takes a layer as wide as the vocabulary for the output's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny_language, "INNER", tiny_language.WORDS)
        source = folder("tiny")
    assert armbench.run(source, runtime="onnxruntime-genai", type="f32", **ONCE).status != "ok"


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_code_in_a_models_folder_never_runs_and_no_socket_is_opened(runtime, own_cache):
    own_code = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model", "AutoTokenizer": ["own.Words", None]}
    source = folder("tiny", real_tokenizer=True, auto_map=own_code)
    Path(source, "own.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    flags = ["--runtime", runtime, "--type", "int8", "--once", "--prompt-tokens", "16", "--generate", "4"]
    assert internet_sockets("-m", "armbench", "run", source, *flags) == []
    assert not Path("ran").exists()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_unknown_architecture_gets_one_message(runtime):
    source = folder("tiny", architectures=["WarpForCausalLM"], model_type="warp")
    with pytest.raises(armbench.UsageError, match=r"could not convert tiny: .*[wW]arp") as refusal:
        armbench.run(source, runtime=runtime, **ONCE)
    assert "Traceback" not in str(refusal.value)


@pytest.mark.builds
@pytest.mark.parametrize(("kind", "settings"), KINDS)
def test_no_sound_quantisation_by_llama_cpp_is_wrong(kind, settings):
    """transformers puts Qwen2's own rules in place of any other tokenizer's, so that one starts as a GGUF file."""
    is_file = kind == "qwen2"
    source = tiny_language.gguf_file("tiny.gguf", kind, "F32") if is_file else folder("tiny", kind, True, **settings)
    for type in "f16", "q8_0", "q6_k", "q4_k_m", "iq4_xs", "q3_k_s", "q2_k":
        result = armbench.run(source, type=type, **ONCE)
        assert (type, result.status, result.check.passed) == (type, "ok", True)


@pytest.mark.builds
def test_an_architecture_that_only_transformers_knows_is_checked_and_scored():
    multipliers = {"embedding_multiplier": 3.0, "attention_multiplier": 0.1, "residual_multiplier": 0.5}
    source = folder("tiny", "granite", real_tokenizer=True, logits_scaling=2.0, **multipliers)
    result = armbench.run(source, **ONCE)
    assert (result.check.passed, result.check.reference, result.quality.passed) == (True, "transformers", True)
    coarse = armbench.run(source, type="q4_0", **ONCE)
    assert (coarse.status, coarse.check.passed) == ("ok", None)


@pytest.mark.builds
@pytest.mark.parametrize(
    ("runtime", "type"), [("llama.cpp", "q8_0"), ("llama.cpp", "q4_0"), ("onnxruntime-genai", "int4")]
)
def test_smollm2s_divergence_and_perplexity_are_within_a_percent_of_those_from_whole_logits(runtime, type):
    import torch
    import transformers

    from armbench.worker.adapter import Settings

    tokens = transformers.AutoTokenizer.from_pretrained(SMOL)(BUILT_IN_TEXT.read_text()).input_ids[:512]
    with job_for(f"hf:{SMOL}", runtime=runtime, type=type) as job:
        model = importlib.import_module(job.backend.runtime.adapter).Model(job.path, Settings(context=512))
    rows = []
    for start in range(0, 511, 128):
        model.prompt(tokens[:-1][start : start + 128], every=True)
        rows.append(model.logits())
    ours, floats = (
        torch.tensor(x).log_softmax(1) for x in (np.concatenate(rows), logits_by_transformers(SMOL, tokens[:-1]))
    )
    expected = {
        "kl": torch.nn.functional.kl_div(ours, floats, log_target=True, reduction="batchmean").item(),
        "agreement": (ours.argmax(1) == floats.argmax(1)).float().mean().item(),
        "perplexity": torch.nn.functional.nll_loss(ours, torch.tensor(tokens[1:])).exp().item(),
    }
    result = armbench.evaluate(f"hf:{SMOL}", limit=512, runtime=runtime, type=type, threads=1)
    assert result.accuracy.metrics == pytest.approx(expected, rel=0.01)


KERNELS = {"pi4": "NEON", "pi5": "NEON FP16_VA DOTPROD", "armv9": "NEON FP16_VA DOTPROD MATMUL_INT8 SVE"}


@pytest.mark.builds
@pytest.mark.parametrize("board", KERNELS)
@pytest.mark.parametrize("kind", ["llama", "qwen3"])
def test_virtual_boards_give_answers_and_counts_with_their_own_kernels(board, kind):
    host = virtual(board)
    cli("setup", "--host", host, "--runtime", "llama.cpp,onnxruntime-genai", env={"ARMBENCH_CACHE": str(PYTHONS)})
    for type in "F16", "Q4_0":
        result = armbench.run(tiny_language.gguf_file(f"{type}.gguf", kind, type), host=host, threads=2)
        assert (result.status, result.check.passed, result.test_s, result.estimate) == ("ok", True, None, None)
        assert result.config.kernels.startswith(KERNELS[board])
        assert ("DOTPROD" in result.config.kernels) == (board != "pi4")
        assert 0 < result.counters.prompt_instructions < result.counters.instructions
    result = armbench.run(folder("tiny", kind), host=host, runtime="onnxruntime-genai", type="int4", threads=2)
    assert (result.status, result.check.passed) == ("ok", True)


def test_a_genai_bundle_answers_a_prompt():
    limits = {"runtime": "onnxruntime-genai", "type": "int8", "limit": 50, "processes": 2}
    assert armbench.sweep(folder("tiny"), output="ship", **limits, **tiny_language.SHORT).status == "ok"
    answer = subprocess.run([sys.executable, "ship/infer.py", "Who is Alice?"], capture_output=True, check=True)
    assert answer.stdout.strip()
    assert armbench.run("ship", **ONCE).check.passed


@pytest.mark.builds
def test_smollm2s_int4_is_well_within_the_tolerance_on_arms_coarser_kernels():
    cli("setup", "--host", virtual("pi5"), "--runtime", "onnxruntime-genai", env={"ARMBENCH_CACHE": str(PYTHONS)})
    result = armbench.evaluate(
        f"hf:{SMOL}", limit=12, host="virtual:pi5", runtime="onnxruntime-genai", type="int4", threads=1
    )
    assert result.check.tolerance / 20 < result.check.max_error < result.check.tolerance / 3
