"""Add `program:armbench` to a CK repository."""

from __future__ import annotations

import platform
import shlex
import sys
from pathlib import Path
from typing import Any

from armbench.integrations.ck import program
from armbench.support.errors import UsageError, require
from armbench.support.files import copy_file

NAME = "armbench"
_SCRIPT = "armbench_ck"
# The `ck` package has no entry for any operating system, and runs no program without one.
_SHELL = {
    "ck_name": "linux",
    "ck_name2": "linux",
    "generic": "yes",
    "priority": "yes",
    "tags": ["os", "linux", "standard"],
    "batch_prefix": "#!/bin/bash\n",
    "bin_prefix": "./",
    "dir_sep": "/",
    "env_call": ".",
    "env_quotes_if_space": '"',
    "env_quotes_if_space_in_call": '"',
    "env_separator": ";",
    "env_set": "export",
    "env_var_separator": ":",
    "env_var_start": "$",
    "env_var_stop": "",
    "file_extensions": {"exe": ".out"},
    "redirect_stderr": "2>",
    "redirect_stdout": ">",
    "rem": "#",
    "script_ext": ".sh",
    "set_executable": "chmod 755",
    "use_bash_to_run": 'bash -c "$#cmd#$"',
}


def install(repository: str = "local") -> Path:
    """Write the entry, or renew it, and return its folder."""
    if not _access("list", "os")["lst"]:
        bits = platform.architecture()[0].removesuffix("bit")
        _access("add", "os", data_uoa=f"linux-{bits}", repo_uoa=repository, dict={**_SHELL, "bits": bits})
    for earlier in _access("list", "program", data_uoa=NAME, add_meta="yes")["lst"]:
        if _SCRIPT not in earlier["meta"].get("tags", []):
            raise UsageError(f"{earlier['path']} is another program named {NAME}. Rename it with `ck ren` first")
        if repository not in (earlier["repo_uoa"], earlier["repo_uid"]):
            raise UsageError(f"program:{NAME} is already in {earlier['repo_uoa']}: give --repo {earlier['repo_uoa']}")
    entry = _access("update", "program", data_uoa=NAME, repo_uoa=repository, dict=_meta(), substitute="yes")
    copy_file(program.__file__, Path(entry["path"], f"{_SCRIPT}.py"))
    return Path(entry["path"])


def _meta() -> dict[str, Any]:
    run_time = {
        "run_cmd_main": shlex.join([sys.executable, f"../{_SCRIPT}.py"]),
        "pre_process_via_ck": {"script_name": _SCRIPT},
        "post_process_via_ck": {"script_name": _SCRIPT},
        "fine_grain_timer_file": program.HEADLINE,
        "run_output_files": [program.RAW_TIMERS, program.HEADLINE, program.RESULT],
    }
    return {
        "tags": ["benchmark", "inference", _SCRIPT],
        "program": "yes",
        "no_compile": "yes",
        "process_in_tmp": "yes",
        "main_language": "python",
        "run_vars": program.DEFAULTS,
        "run_cmds": {"default": {"ignore_return_code": "no", "run_time": run_time}},
    }


def _access(action: str, module: str, **request: Any) -> dict[str, Any]:
    kernel = require("ck.kernel", "ck", "A CK entry")
    reply = kernel.init({})
    kernel.cfg.update(check_missing_modules="no", download_missing_components="no")  # each would go online
    if not reply["return"]:
        reply = kernel.access({"action": action, "module_uoa": module, "common_func": "yes", **request})
    if reply["return"]:
        raise UsageError(f"CK could not {action} its {module} entries: {reply['error']}")
    return reply
