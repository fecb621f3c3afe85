"""`mlperf`: one LoadGen test, and its place in a submission tree."""

from __future__ import annotations

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from armbench.integrations.mlperf.options import NOT_FOR_LOADGEN, MlperfOptions
from armbench.integrations.mlperf.scenario import Scenario
from armbench.loading.models import Source
from armbench.measure.recording import record_and_store
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import load_subject
from armbench.options import Options, flag
from armbench.results.record import Result
from armbench.support.errors import UsageError
from armbench.support.files import PathLike
from armbench.support.log import takes_verbose
from armbench.support.overwriting import no_more_inputs, sparing_inputs


@takes_verbose
@sparing_inputs()
def mlperf(model: Source, scenario: str, folder: PathLike, **options: Any) -> Result:
    """Do what `armbench mlperf` does, and return the result. The keywords are its options: `duration=10`, and so on.

    A test that LoadGen calls invalid is a result with the status `failed`. Bad usage raises UsageError.
    """
    if unfit := [name for name in NOT_FOR_LOADGEN if name in options]:
        raise UsageError(f"{flag(unfit[0])} does not apply to mlperf")
    own = {option.name: options.pop(option.name) for option in fields(MlperfOptions) if option.name in options}
    plan = MlperfOptions(scenario=scenario, **own)
    subject = load_subject(model, Options(**options))
    subject.model.refuse_language("mlperf")
    test = Scenario(subject, plan, Path(folder))
    no_more_inputs()  # the tree's own forms are read, and then updated
    draft = Draft(subject, "mlperf", [*plan.words(), "-o", os.fspath(folder)], test.identity())
    return record_and_store(draft, test.run, test.write_tree)
