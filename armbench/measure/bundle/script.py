"""A bundle's infer.py. It reads its settings from the manifest, so nothing that a user wrote becomes code."""

from __future__ import annotations

import io
import re
import zipfile

from armbench.machines import shipping
from armbench.measure.job import Job

_END, _THROUGH_ADAPTER = f"{__package__}.script_end", f"{__package__}.through_adapter"
_USAGE = """

`python infer.py` checks it on the test vector. In a program, `load` gives a function from inputs to outputs, each a
dict of arrays by name. manifest.json has their shapes, layout and preprocessing.
"""
_FUTURE, _NUMPY = "from __future__ import annotations", "import numpy as np"
_MAIN = 'if __name__ == "__main__":\n    check(load)\n'
_PARTS = re.compile(r'"""(?P<summary>[^\n]*)"""\n(?P<imports>.*?)\n\n\n(?P<code>def .*)', re.DOTALL)


def script_files(job: Job) -> dict[str, bytes]:
    runtime = job.backend.runtime
    if program := runtime.program_for(job.backend.target):
        return {"infer.py": _script(program)}
    return {"infer.py": _script(_THROUGH_ADAPTER), "adapter.zip": _adapter_archive(runtime.adapter)}


def _script(program: str) -> bytes:
    own, end = (_PARTS.fullmatch(shipping.sources_of(module)[module]) for module in (program, _END))
    assert own and end
    lines = set(own["imports"].splitlines() + end["imports"].splitlines()) - {"", _FUTURE, _NUMPY}
    standard = "\n".join(sorted(lines, key=lambda line: (line.startswith("from "), line)))
    head = "\n\n".join([f'"""{own["summary"]}{_USAGE}"""', _FUTURE, standard, _NUMPY])
    return "\n\n".join([f"{head}\n", own["code"], end["code"], _MAIN]).encode()


def _adapter_archive(adapter: str) -> bytes:
    """The packages around a module are left empty, as they are in a worker."""
    sources = shipping.sources_of(shipping.WORKER_PACKAGE) | shipping.sources_of(adapter)
    packages = {name[: dot.start()] for name in sources for dot in re.finditer(r"\.", name)}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(packages | sources.keys()):
            ending = "/__init__.py" if name in packages else ".py"
            archive.writestr(name.replace(".", "/") + ending, sources.get(name, ""))
        archive.writestr("bundled.py", f"import {adapter} as adapter\n")
    return content.getvalue()
