import gzip
import os
import sys

import numpy as np
import pytest
from data_files import DATA
from support import ROOT, virtual_python

from armbench.support.plugins import added_by_packages
from armbench.worker import telemetry

telemetry.switch_off()  # before any test module imports a runtime


pytest_plugins = ["planted", "sshd", "tiny_language"]


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """Keep the user's cache, config and CK variables out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ARMBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("ARMBENCH_CONFIG", str(tmp_path_factory.mktemp("config") / "hosts.json"))
        for name in [name for name in os.environ if name.startswith(("CK_", "XOPENME_"))]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    return DATA


@pytest.fixture(scope="session")
def lenet_data(data):
    return str(data / "lenet")


@pytest.fixture(scope="session")
def arm_python(private_settings):
    """Emulated aarch64, with Arm NN 20.08."""
    return virtual_python("pi4")


@pytest.fixture
def seven(data):
    """The first MNIST test digit as a .npy file, with pixels divided by 256."""
    with gzip.open(data / "mnist/t10k-images-idx3-ubyte.gz") as file:
        pixels = np.frombuffer(file.read(16 + 784)[16:], np.uint8)
    np.save("seven.npy", pixels.reshape(1, 1, 28, 28) / 256)
    return "seven.npy"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """For tests that look into the cache, or would poison the shared one."""
    monkeypatch.setenv("ARMBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_opencl(tmp_path, monkeypatch):
    """Hides every driver from the processes that a test starts. It gives the empty folder in which they look."""
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return tmp_path / "vendors"


@pytest.fixture
def plugins(monkeypatch):
    """Installs the packages in helpers/plugins, which add the runtimes `toy` and `scripted`, and a workload."""
    folder = str(ROOT / "tests" / "helpers" / "plugins")
    # Undoing syspath_prepend would also drop the folders that onnxruntime adds to the path on import.
    sys.path.insert(0, folder)
    monkeypatch.setenv("PYTHONPATH", folder)
    added_by_packages.cache_clear()
    yield
    sys.path.remove(folder)
    added_by_packages.cache_clear()


@pytest.fixture
def scripted_sweep(plugins, monkeypatch, capsys):
    """Gives a sweep's screen. Even its plain default has the scripted clock, so no load can move a ratio."""
    from armbench.cli import commands
    from armbench.runtimes import registry

    scripted = registry.named("scripted")
    monkeypatch.setattr(registry, "runtimes", lambda: iter([scripted]))
    monkeypatch.setenv("COLUMNS", "200")

    def screen(*words):
        assert commands.main(["sweep", *map(str, words)], "armbench", standalone_mode=False) == 0
        return capsys.readouterr().out

    return screen
