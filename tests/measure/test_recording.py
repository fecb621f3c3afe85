from support import recording_for

from armbench.measure.recording import record, run_once
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import load_subject
from armbench.options import Options


def test_a_draft_is_never_ok_itself_and_can_be_finished_more_than_once():
    with recording_for("logreg") as recording:
        run_once(recording)
        first, second = recording.judged().finished(), recording.judged().finished()
    assert (first.status, first.error_code, first.check.passed) == ("ok", None, True)
    assert first == second
    assert (recording.draft.result.status, recording.draft.result.check) == ("failed", None)


def test_a_result_whose_answer_nobody_saw_never_becomes_ok():
    result = record(Draft(load_subject("logreg", Options())), lambda recording: recording.start())
    assert (result.status, result.error_code) == ("failed", "unfinished")
