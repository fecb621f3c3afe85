"""The only place that uses ExecuTorch's private API.

The public one copies every output inside its call, and cannot set the number of threads.
"""

from __future__ import annotations

import os
from typing import Any

os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"  # or it imports torch, where that is installed

try:
    from executorch.extension.pybindings import _C
except ImportError as error:
    raise ImportError(f"{error}. armbench needs ExecuTorch 1.6 or later: armbench setup --runtime executorch") from None


def use_threads(count: int) -> int:
    """Before a method is loaded. Returns how many there are."""
    _C._unsafe_reset_threadpool(count)
    return _C._threadpool_get_thread_count()


def load_program(path: str) -> Any:
    return _C._load_program(path)
