"""No runtime or converter reaches for the network. Each runs where there is no route out, under strace."""

import json
from pathlib import Path

import pytest
from network import internet_sockets
from support import ROOT, missing

from armbench.measure.subject import load_subject
from armbench.options import Options
from armbench.runtimes import registry
from armbench.runtimes.choosing import NoDevice, NotInstalled, open_backend


def test_the_trace_shows_a_socket_in_a_thread_of_a_child_process():
    child = "import socket, threading; threading.Thread(target=socket.socket).start()"
    assert (
        len(internet_sockets("-c", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])")) == 1
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "runtime", [one for one in registry.built_in() if not one.for_language], ids=lambda runtime: runtime.name
)
def test_a_runtime_and_its_converters_open_no_internet_socket(runtime, own_cache):
    model, options = "lenet", {}
    if runtime.name == "executorch":  # it runs only its own files
        from pte_files import executorch_python, small_pte

        model, options = str(small_pte("dense")), {"python": executorch_python()}
    try:
        with open_backend(load_subject(model, Options()).model, "f32", Options(runtime=runtime.name, **options)):
            pass
    except (NotInstalled, NoDevice) as absence:
        missing(f"{runtime.name}: {absence}")
    script = ROOT / "tests" / "helpers" / "use_a_runtime.py"
    assert internet_sockets(script, runtime.name, model, json.dumps(options)) == []
    converters = [*runtime.converters, getattr(runtime.own_format, "converter", None)]
    assert {converter.name for converter in converters if converter} <= set(Path("converters.txt").read_text().split())
