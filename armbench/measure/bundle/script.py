"""A bundle's infer.py. It reads its settings from the manifest, so nothing that a user wrote becomes code."""

from __future__ import annotations

import io
import re
import zipfile

from armbench.machines import shipping
from armbench.measure.job import Job

_END, _THROUGH_ADAPTER = f"{__package__}.script_end", f"{__package__}.through_adapter"
_USAGE = """

`python infer.py` checks the files and the test vector. In your own program:

    from infer import start
    infer = start()
    outputs = infer(inputs)

Both are dicts of arrays by name. manifest.json gives each array's shape, type and layout, and has notes to read first.
Where it gives an input's preprocessing, resize the picture, and then take (pixel * scale - mean) / std of 0..255.
"""
_FUTURE, _NUMPY = "from __future__ import annotations", "import numpy as np"
_STAND_IN = f"from {_THROUGH_ADAPTER} import load"  # it lets the end be type-checked by itself
_PARTS = re.compile(r'"""(?P<summary>[^\n]*)"""\n(?P<imports>.*?)\n\n\n(?P<code>def .*)', re.DOTALL)


def script_files(job: Job) -> dict[str, bytes]:
    runtime = job.backend.runtime
    if program := runtime.program_for(job.backend.target):
        return {"infer.py": _script(program)}
    return {"infer.py": _script(_THROUGH_ADAPTER), "adapter.zip": _adapter_archive(runtime.adapter)}


def _script(program: str) -> bytes:
    own, end = (_PARTS.fullmatch(shipping.sources_of(module)[module]) for module in (program, _END))
    assert own and end
    lines = set(own["imports"].splitlines() + end["imports"].splitlines()) - {"", _FUTURE, _NUMPY, _STAND_IN}
    standard = "\n".join(sorted(lines, key=lambda line: (line.startswith("from "), line)))
    head = "\n\n".join([f'"""{own["summary"]}{_USAGE}"""', _FUTURE, standard, _NUMPY])
    return "\n\n".join([f"{head}\n", own["code"], end["code"]]).encode()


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
