"""The divergence from a sketch, its intervals, and the timing loop."""

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import entropy

from armbench.language.sketch import sketch_of
from armbench.options import Options
from armbench.tasks.intervals import losses
from armbench.tasks.language import accuracy_from
from armbench.tasks.registry import metric_named
from armbench.worker.language.base import LanguageAdapter
from armbench.worker.language.comparing import compare
from armbench.worker.loop import Tally
from armbench.worker.messages import Block
from armbench.workloads.tokens import Tokens, loop


def logits_like_a_models(rows=200, words=30_000):
    """Zipf's law, so that a fifth of the chances lie beyond the words that a sketch keeps exactly."""
    random = np.random.default_rng(1)
    return np.array([random.permutation(-1.15 * np.log(np.arange(1, words + 1))) for _ in range(rows)], np.float32)


@pytest.mark.parametrize("noise", [0.003, 0.1, 0.8])
def test_the_divergence_from_a_sketch_is_within_a_percent_of_the_whole_one(noise):
    exact, random = logits_like_a_models(), np.random.default_rng(2)
    noisy, following = (exact + random.normal(0, noise, exact.shape)).astype(np.float32), np.arange(len(exact))
    found = compare(noisy, following, sketch_of(exact))
    ours, theirs = log_softmax(noisy.astype(float), axis=1), log_softmax(exact.astype(float), axis=1)
    assert found["kl"].mean() == pytest.approx(entropy(np.exp(theirs), np.exp(ours), axis=1).mean(), rel=0.01)
    assert found["surprise"] == pytest.approx(-ours[following, following])
    assert found["agreement"].tolist() == (exact.argmax(axis=1) == noisy.argmax(axis=1)).tolist()


def test_a_rare_word_that_takes_over_shows_although_no_sketch_holds_it():
    exact = logits_like_a_models(rows=1)
    broken = exact.copy()
    broken[0, exact.argmin()] = 6
    whole = entropy(*np.exp(log_softmax(np.concatenate([exact, broken]).astype(float), axis=1)))
    assert compare(broken, [0], sketch_of(exact))["kl"][0] == pytest.approx(whole, rel=0.01)
    assert whole > 2


def test_intervals_hold_the_truth_although_neighbouring_tokens_are_alike():
    """Taken as independent, these tokens would give intervals that hold it about half of the time."""
    random, held = np.random.default_rng(3), 0
    for _ in range(100):
        divergences = 1 + np.convolve(random.normal(0, 0.1, 2048 + 7), np.ones(8), "valid")
        low, high = accuracy_from({"surprise": divergences, "kl": divergences}).ci95["kl"]
        held += low <= 1 <= high
    assert held >= 87


def test_a_higher_perplexity_is_a_loss():
    surprise = np.random.default_rng(4).uniform(1, 3, 512)
    better, worse = accuracy_from({"surprise": surprise}), accuracy_from({"surprise": surprise + 0.1})
    better.redrawn.samples = worse.redrawn.samples = "the same"
    loss = losses(better, worse, metric_named)["perplexity"]
    assert loss.value == pytest.approx(np.exp(surprise.mean()) * (np.exp(0.1) - 1))
    assert 0 < loss.ci95[0] < loss.value < loss.ci95[1]


class Clocked(LanguageAdapter):
    """A token of a prompt takes 1 ms, a step 10 ms and 1 ms for each token before it, and the logits 5 ms."""

    vocabulary_size, now, held = 10, 0.0, 0

    def __init__(self):
        pass

    def reset(self):
        self.held = 0

    def prompt(self, tokens, every=False):
        self.now, self.held = self.now + 0.001 * len(tokens), self.held + len(tokens)

    def step(self, token):
        self.now, self.held = self.now + 0.01 + 0.001 * self.held, self.held + 1

    def logits(self):
        self.now += 0.005
        return np.zeros((1, 10))


@pytest.mark.parametrize(("depth", "step_s"), [(0, 0.012), (100, 0.112)])
def test_a_pass_times_the_prompt_from_nothing_and_the_steps_from_their_depth(depth, step_s, monkeypatch):
    model, tally = Clocked(), Tally()
    for clock in "perf_counter", "monotonic":
        monkeypatch.setattr(loop.time, clock, lambda: model.now)
    figures = loop.run(model, 0, 1, tally, prompt=50, steps=5, depth=depth, warms_up=True)
    assert figures == pytest.approx({"prompt_rate": 1000, "first_token_s": 0.055, "generation_rate": 1 / step_s})
    assert (tally.count, model.now - tally.start) == (5, pytest.approx(5 * step_s))  # over which a token's energy is


@pytest.mark.parametrize(("measures_power", "passes"), [(False, 1), (True, 3)])
def test_where_power_is_read_a_process_generates_for_long_enough_to_read_it(measures_power, passes):
    made = []

    def one_pass(seconds, at_least):
        made.append(Block(start=0, end=0.8, count=1, cpu_s=0, fastest=0, samples=np.zeros(1)))
        return made[-1]

    Tokens(Options()).fill(one_pass, 0.01, measures_power)
    assert len(made) == passes
