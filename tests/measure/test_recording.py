import pytest
from support import recording_for


def test_a_result_is_not_ok_until_its_answer_has_been_judged_and_its_work_has_ended():
    with recording_for("logreg") as recording:
        recording.prepare()
        instance = recording.start()
        recording.judge([instance.first_outputs])
        assert (recording.result.check.passed, recording.result.status) == (True, "failed")
    assert (recording.result.status, recording.result.error_code) == ("ok", None)


def test_one_that_skipped_the_check_never_becomes_ok():
    with recording_for("logreg") as recording:
        recording.prepare()
        recording.start()
    assert (recording.result.status, recording.result.error_code) == ("failed", "unfinished")


def test_nor_does_one_that_was_interrupted():
    with pytest.raises(KeyboardInterrupt), recording_for("logreg") as recording:
        recording.prepare()
        recording.judge([recording.start().first_outputs])
        raise KeyboardInterrupt
    assert recording.result.status == "failed"
