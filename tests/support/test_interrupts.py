"""Each process sends itself the signal, at the very moment that used to lose it."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
from recipes import ONE_WEIGHT, text_recipe
from support import accept_ctrl_c

from armbench.training import checkpoints

IN_THE_COLLECTOR = """
def collecting(*_):
    if "{module}" in sys.modules:
        gc.callbacks.remove(collecting)
        signal.raise_signal(signal.{name})
gc.callbacks.append(collecting)
"""
WHILE_SAVING = """
def watch(event, paths):
    if event == "os.rename" and str(paths[1]).endswith("model.2"):
        signal.raise_signal(signal.SIGTERM)
        time.sleep(0.2)
sys.addaudithook(watch)
"""
WHILE_WAITING = """
import jax
initialize = jax.distributed.initialize
def waiting(*arguments, **keywords):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    initialize(*arguments, **keywords)
jax.distributed.initialize = waiting
"""


@pytest.fixture
def recipe():
    return text_recipe(ONE_WEIGHT, "maxEpochs = 50 ; learningRatesPerMB = 0.1", [[1]], [[2]])


def assert_interrupted(moment, *arguments):
    program = f"import gc, os, signal, sys, threading, time\nfrom armbench.cli import main\n{moment}\nmain()"
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, preexec_fn=accept_ctrl_c)
    assert (done.returncode, done.stderr.strip()) == (130, "armbench: interrupted")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_during_a_collection_ends_training(recipe, name):
    assert_interrupted(IN_THE_COLLECTOR.format(module="jax", name=name), "train", recipe)


def test_a_signal_during_a_collection_ends_any_command():
    assert_interrupted(IN_THE_COLLECTOR.format(module="armbench.measure.job", name="SIGTERM"), "run", "lenet")


def test_a_checkpoint_that_is_being_saved_is_finished_first(recipe):
    assert_interrupted(WHILE_SAVING, "train", recipe)
    assert checkpoints.latest(Path("model")).epochs >= 2
    assert not list(Path().glob(".*"))


def test_a_signal_ends_the_wait_for_another_process(recipe):
    with socket.create_server(("127.0.0.1", 0)) as free:
        team = f"parallelTrain=true;numProcesses=2;processId=0;coordinator=127.0.0.1:{free.getsockname()[1]}"
    assert_interrupted(WHILE_WAITING, "train", recipe, team)
