"""Runs that take processes of their own: several on loopback, or one that is killed."""

import gzip
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from recipes import figures, normalised_recipe, weights
from support import ARMBENCH

from armbench.support.errors import UsageError
from armbench.training.parallel import AXIS, dequantise, one_bit_sum, quantise, residual_shapes
from armbench.training.recipe import run_recipe

ONE_BIT = "parallelTrain = [ dataParallelSGD = [ gradientBits = 1 ] ]"
# Dies without any clean-up, between saving epoch 3's model and saving its checkpoint.
KILLED = """
import os, signal, sys
from armbench.cli import main
def watch(event, paths):
    if event == "os.rename" and str(paths[1]).endswith(".3.ckp"):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
main(["train", *sys.argv[1:]])
"""


def in_two_processes(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        team = ["parallelTrain=true", "numProcesses=2", f"coordinator=127.0.0.1:{free.getsockname()[1]}"]
    commands = [[*ARMBENCH, "train", *arguments, *team, f"processId={rank}"] for rank in (0, 1)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        outputs = [process.communicate(timeout=600)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0]
    assert "Finished" not in outputs[1]
    return outputs[0]


def assert_same_weights(path, other, tolerance=0):
    for name, value in weights(path).items():
        np.testing.assert_allclose(value, weights(other)[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.long
def test_two_processes_at_32_bits_equal_one(capsys):
    run_recipe(normalised_recipe(), ["modelPath=alone"])
    alone, together = capsys.readouterr().out, in_two_processes("recipe.cntk")
    assert_same_weights("model", "alone", 1e-5)
    for start in ("Finished", "Final"):
        assert figures(together, start) == [pytest.approx(line, abs=1e-5) for line in figures(alone, start)]


@pytest.mark.long
def test_a_run_killed_and_resumed_equals_one_that_was_not(capsys):
    recipe = normalised_recipe(ONE_BIT)
    settings = ["command=Train", "parallelTrain=true", "reader=[randomize=true]"]
    run_recipe(recipe, [*settings, "modelPath=unbroken"])
    assert subprocess.run([sys.executable, "-c", KILLED, recipe, *settings], capture_output=True).returncode == -9
    capsys.readouterr()
    run_recipe(recipe, settings)
    assert "Loading network from 'model.2'" in capsys.readouterr().out
    assert_same_weights("model", "unbroken")


@pytest.mark.long
def test_lenet_at_one_bit_ends_within_a_point_of_32_bits(data, capsys):
    """These throwaway networks learn from one part of the digits, and are judged on another."""
    x = np.frombuffer(gzip.decompress((data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    y = np.frombuffer(gzip.decompress((data / "mnist/t10k-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    np.savez("train.npz", x=x.reshape(-1, 28, 28)[:8000], y=y[:8000])
    np.savez("test.npz", x=x.reshape(-1, 28, 28)[8000:], y=y[8000:])
    Path("lenet.cntk").write_text(
        f"""command = Train:Test ; readerType = Dataset
        Train = [ ModelBuilder = [ model = lenet ; data = synthetic ] ; reader = [ file = train.npz ]
            SGD = [ maxEpochs = 4 ; epochSize = 2000 ; minibatchSize = 50 ; learningRatesPerMB = 0.1:0.06:0.03:0.008
                {ONE_BIT} ] ]
        Test = [ action = test ; minibatchSize = 100 ; reader = [ file = test.npz ] ]"""
    )
    run_recipe("lenet.cntk", ["modelPath=exact"])
    exact = figures(capsys.readouterr().out, "Final")[0]["errs"]
    one_bit = figures(in_two_processes("lenet.cntk", "modelPath=coarse"), "Final")[0]["errs"]
    assert exact < 0.06
    assert abs(one_bit - exact) <= 0.01
    assert np.abs(weights("exact")["ip2_w"] - weights("coarse")["ip2_w"]).max() > 1e-3


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match="not a place to listen"):
        team = f"parallelTrain=true;numProcesses=2;processId=0;coordinator=127.0.0.1:{taken.getsockname()[1]}"
        run_recipe(normalised_recipe(), [team])


def test_one_column_is_quantised_to_two_means():
    message, error = quantise(np.float32([0.5, -0.2, 0.1, -0.6]))
    np.testing.assert_allclose(dequantise(*message, 4), [0.3, -0.4, 0.3, -0.4], atol=1e-7)
    np.testing.assert_allclose(error, [0.2, 0.2, -0.2, -0.2], atol=1e-7)
    assert message[0].tolist() == [0b1010_0000]


def test_three_processes_exchange_stripes_with_error_feedback():
    def coarse(x):
        columns = [
            np.where(c >= 0, c[c >= 0].sum() / max(sum(c >= 0), 1), c[c < 0].sum() / max(sum(c < 0), 1)) for c in x.T
        ]
        return np.transpose(columns)

    exchange = jax.jit(jax.vmap(one_bit_sum, axis_name=AXIS))
    residuals = tuple(np.zeros((3, *shape), np.float32) for shape in residual_shapes((11, 4), 3))
    own_errors, sum_error = np.zeros((3, 11, 4)), np.zeros((11, 4))
    for gradients in np.random.default_rng(0).normal(size=(3, 3, 11, 4)):
        totals, residuals = exchange(gradients, residuals)
        sent = np.array([coarse(x) for x in gradients + own_errors])
        expected = coarse(sent.sum(0) + sum_error)
        own_errors, sum_error = gradients + own_errors - sent, sent.sum(0) + sum_error - expected
        np.testing.assert_allclose(totals, [expected] * 3, atol=1e-5)
