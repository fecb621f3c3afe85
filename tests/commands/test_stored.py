import json
from pathlib import Path

import made_up_results as made_up
import pytest
from support import missing

from armbench.commands.stored import json_schema, read_result
from armbench.results import timer_file
from armbench.results.marks import marks
from armbench.support.errors import UsageError

SUMMARY = "mlperf/v0.5-rpi4-armnn-v19.08-neon-resnet.mlperf_log_summary.txt"


def read(text, name="file.json"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return read_result(name)


def test_a_result_survives_windows_and_a_later_release():
    stored = made_up.result()
    assert read("\ufeff" + stored.to_json().replace("\n", "\r\n")) == stored
    assert read(json.dumps(stored.to_dict() | {"added_later": 1})) == stored


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ('{"schema": 1, "sta', "truncated"),
        ('{"schema": 3, "status": []}', "version 3, from a newer armbench"),
        ('{"schema": 1, "status": "fine"}', "status"),
        ("[]", "Expected `object`"),
        ('{"a": 1}', "neither a result"),
        ('{"execution_time": 0, "run_time_state": {"setup": 0, "test": 0}}', "all zero"),
        ('{"execution_time": -1}', "not a number from 0"),
        ('{"execution_time": 1, "run_time_state": {"test": [1]}}', "not a number from 0"),
    ],
)
def test_damage_is_named(text, cause):
    with pytest.raises(UsageError, match=f"cannot read file.json: .*{cause}"):
        read(text)


def test_schema_accepts_results_and_nothing_looser():
    try:
        from jsonschema import Draft202012Validator
    except ImportError:
        missing("jsonschema")
    schema = json.loads(json_schema())
    Draft202012Validator.check_schema(schema)
    is_valid = Draft202012Validator(schema).is_valid
    assert all(is_valid(one.to_dict()) for one in (made_up.result(), made_up.evaluation(), made_up.profile()))
    assert not is_valid(made_up.result().to_dict() | {"test_s": {"median": "fast"}})


@pytest.mark.parametrize(
    ("name", "setup", "test", "doubted"),
    [
        ("conv-caffe-cpu", 0.000117, 0.013731, False),
        ("avgpool-tensorflow-cpu", None, 0.003238, True),
        ("softmax-tensorflow-cpu", None, 0.002039, True),
    ],
)
def test_real_ck_timer_files(data, name, setup, test, doubted):
    result = read_result(data / f"ck-timer/{name}.tmp-ck-timer.json")
    assert (result.model.name, result.procedure, result.test_s.median) == (name, "unknown", test)
    assert (result.setup_s and result.setup_s.median) == setup
    assert result.test_s.ci95 is result.first_s is result.check is result.config.threads is None
    assert ("timers-disagree" in [warning.code for warning in result.warnings]) == doubted


def test_the_test_of_cks_armcl_program_is_cold():
    text = """{"execution_time":0.050093, "execution_time_kernel_0":0.050093, "execution_time_kernel_1":0.002102,
               "run_time_state":{"setup":0.050093, "test":0.002102}}"""
    result = read(text, "armcl/tmp/tmp-ck-timer.json")
    assert (result.model.name, result.setup_s.median, result.test_s.median) == ("armcl", 0.050093, 0.002102)
    assert (result.procedure, marks(result)) == ("once", ["cold", "imported"])


def test_our_own_timer_file_is_not_taken_for_cold():
    timer_file.write(Path("tmp-ck-timer.json"), [0.0032, 5.2123e-05])
    assert read_result("tmp-ck-timer.json").procedure == "unknown"


def test_request_programs_give_their_average():
    result = read('{"execution_time": 2.5, "setup_time_s": 1.7, "test_time_s ": 3, "prediction_time_avg_s": 0.05}')
    assert (result.setup_s.median, result.test_s.median) == (1.7, 0.05)


@pytest.mark.parametrize("batch", ["4", "4.0", '"4"'])
def test_batch_size_however_it_is_written(batch):
    assert read('{"execution_time": 1, "env": {"CK_BATCH_SIZE": ' + batch + "}}").model.batch == 4


def test_old_loadgen_summary_in_its_submission_tree(data):
    text = (data / SUMMARY).read_text().replace("\n", "\r\n")
    result = read(text, "results/rpi4/resnet/singlestream/performance/run_1/mlperf_log_summary.txt")
    test = result.test_s
    assert (test.median, test.min, test.p90, test.p99) == (0.431595990, 0.407712177, 0.448304949, 0.481233215)
    assert (result.model.name, result.system.board, result.setup_s) == ("resnet", "rpi4", None)
    assert marks(result) == ["imported", "unverified"]
    with pytest.raises(UsageError, match="figures are missing"):
        read(text[:600], "cut.txt")


def test_new_loadgen_summaries():
    common = "Result is : INVALID\nsamples_per_query : 8\n" + "".join(
        f"{percent}.00 percentile latency (ns)   : {percent}000000\n" for percent in (50, 90, 99)
    )
    multi = read(f"Scenario : MultiStream\n99.0th percentile latency (ns) : 99000000\n{common}", "a.txt")
    assert (multi.model.batch, multi.test_s.median, multi.test_s.p99, marks(multi)[0]) == (8, 0.05, 0.099, "invalid")
    offline = read(f"Scenario : Offline\nSamples per second: 3259.08\n{common}", "a.txt")
    assert offline.test_s is None
    assert "3259.08 samples a second (unverified)" in offline.warnings[1].message
