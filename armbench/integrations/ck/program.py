"""The program in CK's entry `program:armbench`, with its steps before and after.

`armbench ck install` copies this file into the entry. CK loads the two steps in its own Python, which need not have
armbench, and runs the file as a script in armbench's.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import runpy
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

RAW_TIMERS = "tmp-ck-timer.json"
HEADLINE = "tmp-ck-headline.json"
RESULT = "tmp-armbench-result.json"
FLAGS = {
    "CK_TARGET": "--target",
    "CK_RUNTIME": "--runtime",
    "CK_HOST": "--host",
    "CK_PYTHON": "--python",
    "CK_DATA": "--data",
    "CK_THREADS": "--threads",
    "CK_TYPE": "--type",
}
DEFAULTS = {
    "CK_NETWORK": "lenet",
    "CK_ONCE": "no",
    **dict.fromkeys((*FLAGS, "CK_BATCH_SIZE", "CK_CONVOLUTION_METHOD", "CK_EXTRA_FLAGS"), ""),
}
_YES, _NO = ("yes", "true", "on", "1"), ("no", "false", "off", "0", "")


def arguments(variables: Mapping[str, str]) -> list[str]:
    """The options for `armbench run`, which reads the network, batch and convolution method itself."""
    once = variables.get("CK_ONCE", "").strip().lower()
    if once not in _YES + _NO:
        raise ValueError(f"CK_ONCE must be yes or no, not '{once}'")
    try:
        extra = shlex.split(variables.get("CK_EXTRA_FLAGS", ""))
    except ValueError as error:
        raise ValueError(f"CK_EXTRA_FLAGS cannot be split into words: {error}") from None
    named = [f"{flag}={variables[name]}" for name, flag in FLAGS.items() if variables.get(name)]
    return named + ["--once"] * (once in _YES) + extra


def ck_preprocess(i: dict[str, Any]) -> dict[str, Any]:
    variables = {name: str(value) for name, value in i["env"].items()}
    for name in (RAW_TIMERS, RESULT, HEADLINE, _headline_file(i)):
        Path(name).unlink(missing_ok=True)
    own = {name: variables.get(name, "") for name in DEFAULTS}
    quote = i["target_os_dict"].get("env_quotes_if_space_in_call")
    try:
        arguments(own)
        for name, value in own.items():
            _refuse_shell_syntax(name, value, quoted=quote == '"' and " " in value)
    except ValueError as error:
        return {"return": 1, "error": str(error)}
    _describe_experiments(i["ck_kernel"], own["CK_NETWORK"])
    own["ARMBENCH_CK_FOLDER"] = os.environ.get("PWD", ".")  # where the user typed `ck`, which has moved since
    return {"return": 0, "bat": "\n".join(f"export {name}={shlex.quote(value)}" for name, value in own.items())}


def _refuse_shell_syntax(name: str, value: str, quoted: bool) -> None:
    """CK has already pasted the value into its script, in double quotes at best, and no step can take it out."""
    if found := re.search(r'[$`"\\\n]' if quoted else r"""[$`"\\\n;&|<>()']""", value):
        raise ValueError(f"{name} holds {found[0]!r}, which CK would hand to the shell")


def _describe_experiments(kernel: Any, network: str) -> None:
    """A bare `--record` asks CK to add an experiment with neither a name nor `meta`, which it refuses.

    A program has no setting for either, so this fills in `meta` as the request goes through the kernel's `access`.
    """
    access = getattr(kernel.access, "__wrapped__", kernel.access)

    @functools.wraps(access)
    def access_with_meta(request: Any) -> Any:
        if isinstance(request, dict) and request.get("action") == "add" and request.get("experiment_uoa") == "":
            experiment = request["dict"]
            experiment["meta"] = experiment.get("meta") or {"program": "armbench", "network": network}
        return access(request)

    kernel.access = access_with_meta


def ck_postprocess(i: dict[str, Any]) -> dict[str, Any]:
    """xopenme's `execution_time` is the setup. CK reads a copy in which it is the inference."""
    try:
        result = json.loads(Path(RESULT).read_bytes())
        if result["status"] != "ok":
            return {"return": 1, "error": result.get("error") or "the answer was wrong"}
        if not result["test_s"]:
            return {"return": 1, "error": "CK records times, and a virtual board has none. Use `armbench run` there"}
        timers = json.loads(Path(RAW_TIMERS).read_bytes())
    except (OSError, ValueError):
        return {"return": 1, "error": "armbench did not finish"}
    setup, test = (timers["run_time_state"][name] for name in ("setup", "test"))
    facts = {**result["config"], **result["system"], **result["model"], **result}
    kept = ("id", "procedure", "runtime", "target", "fallback", "threads", "type", "weights", "arch", "emulated")
    timers.update(
        execution_time=test,
        execution_time_sum=setup + test,
        setup_time_s=setup,
        prediction_time_avg_s=test,
        post_processed="yes",
        armbench={key: facts[key] for key in kept if facts[key] is not None},
    )
    timers["armbench"]["warnings"] = " ".join(warning["message"] for warning in result["warnings"])
    Path(_headline_file(i)).write_text(json.dumps(timers, indent=1), encoding="utf-8")
    return {"return": 0}


def _headline_file(i: dict[str, Any]) -> str:
    return i["env"].get("XOPENME_TIME_FILE") or HEADLINE


if __name__ == "__main__":
    sys.argv[1:] = ["run", *arguments(os.environ), "--json", "--timer-file", os.path.abspath(RAW_TIMERS)]
    with open(RESULT, "w", encoding="utf-8") as output, contextlib.redirect_stdout(output):
        os.chdir(os.environ["ARMBENCH_CK_FOLDER"])
        runpy.run_module("armbench", run_name="__main__")
