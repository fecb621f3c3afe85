"""Each runtime in the least version that it states, on JetPack 5's Python 3.8 where it has a wheel for that."""

import pytest
from support import prepared_python

import armbench
from armbench.machines.machine import Machine
from armbench.options import MachineOptions
from armbench.runtimes import registry
from armbench.worker import environment

pytestmark = pytest.mark.long

LEAST = [
    (runtime.name, package, version)
    for runtime in registry.built_in()
    if not runtime.for_language  # tests/language runs those, whose least versions are their newest
    for package, version in runtime.least_versions.items()
]


@pytest.mark.parametrize(("runtime", "package", "version"), LEAST)
def test_it_answers_rightly_in_each_type_and_profiles(runtime, package, version):
    python = prepared_python("oldest-litert/bin/python" if package == "ai-edge-litert" else "oldest/bin/python")
    with Machine(MachineOptions(python=python)) as machine:
        assert machine.monitor.call("start", environment.versions, [package])[package] in (version, f"{version}.0")
    for type in registry.named(runtime).types:
        result = armbench.run("lenet", runtime=runtime, python=python, type=type, once=True)
        is_faulty = (package, type) == ("tflite-runtime", "int8-dynamic")  # the manual says so
        assert result.check.passed != is_faulty, (type, result.error, result.check)
    assert armbench.profile("lenet", runtime=runtime, python=python, runs=1).profile.layers


def test_ncnn_of_before_july_2026_runs_a_detector_and_refuses_a_batch(data):
    options = {"runtime": "ncnn", "python": prepared_python("oldest/bin/python"), "once": True}
    assert armbench.run(data / "modern/ultraface_rfb_320.onnx", **options).check.passed
    with pytest.raises(armbench.UsageError, match="takes no batch of 2"):
        armbench.run("lenet", batch=2, **options)
