"""The tests' own data, fetched from a server on loopback that has what the public addresses have."""

import functools
import hashlib
import http.server
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from data_files import OWN, DataFiles

import armbench


@pytest.fixture
def server():
    Path("served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=Path("served").resolve())
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def offered(server, monkeypatch, files):
    """DataFiles for a fresh clone, whose registry has these names and contents."""
    monkeypatch.delenv("ARMBENCH_TEST_DATA", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with open("registry.txt", "w") as registry:
        for number, (name, content) in enumerate(files.items()):
            Path("served", str(number)).write_bytes(content)
            address = f"http://127.0.0.1:{server.server_port}/{number}"
            print(name, hashlib.sha256(content).hexdigest(), address, file=registry)
    return DataFiles("registry.txt", Path("cache").resolve())


def test_a_set_comes_whole_and_a_model_alone(server, monkeypatch):
    data = offered(server, monkeypatch, {"mnist/a": b"1", "mnist/b": b"2", "modern/c": b"3", "modern/d": b"4"})
    assert ((data / "mnist/a").read_bytes(), (data / "modern/c").read_bytes()) == (b"1", b"3")
    assert sorted(path.name for path in Path("cache").glob("*/*")) == ["a", "b", "c"]


def test_a_file_that_changed_at_its_address_is_refused(server, monkeypatch):
    data = offered(server, monkeypatch, {"onnx/a": b"1"})
    Path("served/0").write_bytes(b"2")
    with pytest.raises(ValueError, match="hash"):
        data / "onnx/a"


def test_offline_a_test_skips_unless_the_file_is_in_a_listed_folder(server, monkeypatch):
    data = offered(server, monkeypatch, {"onnx/a": b"1"})
    server.shutdown()
    server.server_close()
    monkeypatch.delenv("CI", raising=False)
    with pytest.raises(pytest.skip.Exception, match="needs the network, to fetch http"):
        data / "onnx/a"
    Path("mine/onnx").mkdir(parents=True)
    Path("mine/onnx/a").touch()
    monkeypatch.setenv("ARMBENCH_TEST_DATA", "absent:mine")
    assert data / "onnx/a" == Path("mine/onnx/a")


def test_lenets_weights_are_made_from_the_caffemodel(data, server, monkeypatch, seven):
    name = "lenet/lenet_iter_9000.caffemodel"
    fresh = offered(server, monkeypatch, {name: (data / name).read_bytes()})
    (scores,) = armbench.run("lenet", data=fresh / "lenet", input=seven, once=True).outputs.values()
    logits = [-2.0397, -0.5914, -0.3814, 4.0849, -0.8526, -4.5151, -11.3697, 15.9292, -1.3552, 3.1776]
    np.testing.assert_allclose(scores.ravel(), np.exp(logits) / np.exp(logits).sum(), rtol=1e-3)


def test_every_address_is_pinned_to_a_commit():
    addresses = DataFiles(OWN / "public.txt").public.urls.values()
    assert len(addresses) > 100 and all(re.search("/[0-9a-f]{40}/", address) for address in addresses)
