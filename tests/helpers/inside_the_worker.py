"""Sent to a worker, to look at an adapter between the steps that a request takes together."""

import os

from armbench.worker import inference


def outputs_without_inferring(inputs):
    inference.model.set_inputs(inputs)
    return inference.model.outputs()


def outputs_after_inferring():
    inference.model.infer()
    return inference.model.outputs()


def thread_count():
    return len(os.listdir("/proc/self/task"))


def mapped_files():
    with open("/proc/self/maps") as file:
        return file.read()


def outputs_once_the_inputs_have_doubled(inputs):
    """They change in the host's memory, after the adapter has been given them."""
    inputs = {name: x.copy() for name, x in inputs.items()}
    inference.model.set_inputs(inputs)
    for x in inputs.values():
        x *= 2
    return outputs_after_inferring()
