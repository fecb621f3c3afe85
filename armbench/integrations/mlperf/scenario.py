"""`mlperf`: one LoadGen test, beside the runtime in a worker."""

from __future__ import annotations

import os
import shlex
import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from armbench.datasets.opening import Dataset, open_dataset
from armbench.integrations.mlperf import settings as rules
from armbench.integrations.mlperf.loadgen import LoadGen, Logs
from armbench.integrations.mlperf.settings import Settings
from armbench.integrations.mlperf.tree import NOT_VERIFIED, Tree, folder_name, slug
from armbench.measure.job import Job, Source
from armbench.measure.series import Series, Trial
from armbench.options import Options, _option, _Parsed, flag, values
from armbench.results import store
from armbench.results.record import Latency, Mlperf, Notice, Result
from armbench.support import progress
from armbench.support.errors import UnsupportedError, UsageError
from armbench.support.files import PathLike
from armbench.support.units import duration, size
from armbench.tasks.classify.scoring import wilson_interval

# There is no Arm wheel, so pip compiles the source package.
LOADGEN_INSTALL = "sudo apt install g++ python3-dev && pip install mlcommons-loadgen"
NOT_FOR_LOADGEN = (
    *("once", "processes", "warmup", "runs", "interval", "budget", "sustain", "period"),
    *("labels", "save_output", "timer_file"),
)
_CONF_NAMES = {"resnet50_v1_5": "resnet50"}


@dataclass(frozen=True, kw_only=True)
class MlperfOptions(_Parsed):
    """The test"""

    scenario: str | None = _option("NAME", values.choice(*rules.SCENARIOS), "singlestream, multistream or offline.")
    mode: str = _option("NAME", values.choice("performance", "accuracy"), "performance or accuracy.", "performance")
    dataset: str | None = _option("PATH", values.text, "The samples. Default: the one input that `run` would use.")
    label_offset: int = _option("N", values.whole(0), "Added to each label: 1 if class 0 is the background.", 0)
    user_conf: str | None = _option("FILE", values.text, "LoadGen's user.conf.")
    duration: float | None = _option("TIME", values.seconds, "A shorter test, which is not official. Default: 10min.")
    submitter: str = _option("NAME", folder_name, "Your organisation's folder in the tree.", "unnamed")
    system: str | None = _option(
        "NAME", folder_name, "The system's name in the tree. Default: from its board, runtime and type."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.scenario:
            raise UsageError(f"choose a --scenario: {', '.join(rules.SCENARIOS)}")
        if self.mode == "accuracy" and not self.dataset:
            raise UsageError("--mode accuracy needs a labelled --dataset")
        if self.mode == "accuracy" and self.duration is not None:
            raise UsageError("--mode accuracy runs every sample once, so it takes no --duration")

    def words(self) -> list[str]:
        changed = [option.name for option in fields(self) if getattr(self, option.name) != option.default]
        return [word for name in changed for word in (flag(name), str(getattr(self, name)))]


def mlperf(model: Source, scenario: str, folder: PathLike, **options: Any) -> Result:
    """Do what `armbench mlperf` does, and return the result. The keywords are its options: `duration=10`, and so on.

    A test that LoadGen calls invalid is a result with the status `failed`. Bad usage raises UsageError.
    """
    if unfit := [name for name in NOT_FOR_LOADGEN if name in options]:
        raise UsageError(f"{flag(unfit[0])} does not apply to mlperf")
    own = {option.name: options.pop(option.name) for option in fields(MlperfOptions) if option.name in options}
    plan = MlperfOptions(scenario=scenario, **own)
    job = Job(model, Options(**options), "mlperf")
    job.result.command = job.anonymous(job.options.command("mlperf", job.name, *plan.words(), "-o", os.fspath(folder)))
    test = _Test(job, plan)
    store.make_ready(job.options.results)
    try:
        with job:
            test.run(Path(folder))
    finally:
        if job.result.mlperf or job.result.status != "ok":  # a long test outlives a tree that cannot be written
            store.save(job.result, job.options.results)
    return job.result


class _Test:
    def __init__(self, job: Job, plan: MlperfOptions) -> None:
        self.job, self.plan, self.accuracy = job, plan, plan.mode == "accuracy"
        self.scenario = rules.SCENARIOS[str(plan.scenario)]
        self.name = _CONF_NAMES.get(job.model.name) or slug(job.model.name)
        self.user_settings = self._read_user_conf(plan.user_conf) if plan.user_conf else {}
        self.dataset: Dataset | None = open_dataset(plan.dataset, self.accuracy) if plan.dataset else None
        if self.dataset:
            next(self.dataset.batches(next(iter(job.model.inputs.values()))))  # names a missing or misfit sample now
        else:
            message = "Every query was the same input, which stays in the CPU's caches."
            job.warn(Notice("no-dataset", message, "MLPerf's rules ask for real samples: give --dataset."))

    def run(self, folder: Path) -> None:
        job, result = self.job, self.job.result
        if "mlperf_loadgen" not in job.backend.machine.modules:
            where = shlex.join(job.backend.machine.python) + (f" on {job.options.host}" if job.options.host else "")
            raise UnsupportedError(f"mlperf needs LoadGen in {where}. Install it there with: {LOADGEN_INSTALL}")
        tree = Tree(folder, self.plan.submitter, self.plan.system, self.name, self.scenario, result)
        series = Series(job)
        trial = series.start()
        if job.expectation.judge([trial.instance.first_outputs], result.config).passed is False:
            job.describe(trial.instance)  # the tolerance depends on what really ran
            job.judge([trial.instance.first_outputs])
            if result.status == "wrong":
                return
        loadgen = LoadGen(job, trial.instance, self.dataset, self.plan.label_offset)
        built_in = loadgen.built_in(self.name, self.scenario)
        official = rules.official(self.scenario, built_in, loadgen.total)
        settings = self._settings(official, loadgen, trial)
        texts = {
            "user.conf": rules.as_conf(settings, self.name, self.scenario),
            "mlperf.conf": rules.as_conf(built_in, self.name, self.scenario),
        }
        loadgen.configure(texts["user.conf"], self.name, self.scenario, self.accuracy)
        logs = self._watch(loadgen, settings)
        trial.blocks = logs.blocks
        trial.instance.run(job.inputs)  # the last answer to be checked
        series.finish(trial)
        series.conclude()
        is_official = rules.is_official(settings, official, self.accuracy) and self.plan.duration is None
        self._record(logs, loadgen, settings, is_official)
        if result.mlperf and result.status != "wrong":
            place, result.mlperf.fields_to_fill = tree.write(logs.files, texts)
            result.mlperf.logs = place.as_posix()

    def _read_user_conf(self, path: str) -> Settings:
        settings, ignored = rules.read_user_conf(path, self.name, self.scenario)
        if ignored or not settings:
            problem = (
                f"{', '.join(ignored)} had no effect" if ignored else f"no line is for {self.name}.{self.scenario}"
            )
            self.job.warn(Notice("user-conf", f"In {path}, {problem}.", "docs/ck-mlperf.md lists the keys."))
        return settings

    def _settings(self, official: Settings, loadgen: LoadGen, trial: Trial) -> Settings:
        loaded = "performance_sample_count_override"
        free = self.job.backend.machine.available_bytes() or float("inf")
        settings = official | {loaded: int(max(min(official[loaded], free / 2 / loadgen.sample_bytes), 1))}
        if self.plan.duration is not None and self.scenario == "Offline":
            settings["min_query_count"] = 1
        settings |= self.user_settings
        settings[loaded] = min(settings[loaded], loadgen.total)
        if self.plan.duration is not None:
            settings["min_duration"] = round(1000 * self.plan.duration)
        warm_up_s = 0 if self.accuracy else min(max(settings["min_duration"] / 10_000, 0.2), 5)
        fastest = trial.instance.time(warm_up_s, 3, "warm-up").fastest
        settings = rules.expectation(self.scenario, settings, fastest, self.job.model.batch) | settings
        queries = 0 if self.accuracy else rules.query_bytes(self.scenario, settings)
        if (needed := queries + settings[loaded] * loadgen.sample_bytes) > free:
            raise UnsupportedError(
                f"LoadGen makes its queries beforehand, and with the samples they would take about {size(needed)}; "
                f"only {size(free)} of memory is free. Give a shorter --duration, or smaller counts in user.conf"
            )
        return settings

    def _watch(self, loadgen: LoadGen, settings: Settings) -> Logs:
        batch, start = self.job.model.batch, time.monotonic()
        per_query = rules.inferences_per_query(self.scenario, settings, batch)
        seconds = 0 if self.accuracy else settings["min_duration"] / 1000
        if self.accuracy:
            inferences = loadgen.total / (1 if self.scenario == "SingleStream" else batch)
        elif self.scenario == "Offline":
            inferences = max(settings["min_query_count"], 1.1 * seconds * settings["target_qps"]) / batch
        else:
            inferences = settings["min_query_count"] * per_query
        with progress.task(f"LoadGen: {self.job.model.name}, {self.scenario}, {self.plan.mode}", 1) as update:
            return loadgen.run(
                lambda count: update(min(count / inferences, (time.monotonic() - start) / seconds if seconds else 1))
            )

    def _record(self, logs: Logs, loadgen: LoadGen, settings: Settings, official: bool) -> None:
        job, result, facts = self.job, self.job.result, logs.facts
        result.mlperf = record = Mlperf(
            scenario=self.scenario,
            mode="accuracy" if self.accuracy else "performance",
            loadgen=facts["loadgen_version"].partition(" @")[0],
            metric="no score",
            official_settings=official,
        )
        if loadgen.scorer:
            self._record_accuracy(record, logs, loadgen)
        else:
            self._record_performance(record, facts, settings)
        (process,) = result.processes  # LoadGen keeps single latencies to itself
        process.samples_s, process.median_s = [], result.test_s.median if result.test_s else None
        message = f"{self.scenario}, {record.metric} (unverified). {NOT_VERIFIED}"
        job.warn(Notice("unverified", message, "Say so wherever you quote it."))
        if not official:
            cause = "--duration or user.conf changed the settings, or too few samples fit in memory"
            job.warn(Notice("not-official", f"This is not an official test: {cause}.", "See user.conf in the tree."))
        if record.valid is False and result.status == "ok":
            reasons = [facts.get("result_invalid_reason", ""), facts.get("error_runtime", "")]
            reasons += [] if facts["early_stopping_met"] else [facts["early_stopping_result"]]
            job.warn(Notice("invalid", "LoadGen did not call this test valid.", "Its summary has advice."))
            result.status, result.failed_phase = "failed", "test"
            result.error = f"LoadGen calls this test INVALID: {' '.join(' '.join(reasons).replace('*', '').split())}"

    def _record_accuracy(self, record: Mlperf, logs: Logs, loadgen: LoadGen) -> None:
        """Top-1 is from LoadGen's log. That holds only the best class, so top-5 is from the scores themselves."""
        assert loadgen.scorer and self.dataset and self.dataset.labels is not None
        result, classes = self.job.result, logs.classes()
        good = int((self.dataset.labels[list(classes)] == list(classes.values())).sum())
        result.test_s, result.timeline = None, []
        result.accuracy = loadgen.scorer.accuracy(self.job.anonymous(str(self.plan.dataset)))
        result.accuracy.top1, result.accuracy.top1_ci95 = good / len(classes), wilson_interval(good, len(classes))
        record.score, record.metric = result.accuracy.top1, f"top-1 {result.accuracy.top1:.3%}"

    def _record_performance(self, record: Mlperf, facts: dict[str, Any], settings: Settings) -> None:
        result, batch = self.job.result, self.job.model.batch
        assert result.test_s
        record.valid = facts["result_validity"] == "VALID"
        result.test_s = test = Latency(median=0, count=result.test_s.count, cpu=result.test_s.cpu)
        if self.scenario == "Offline":
            record.score = rate = float(facts["result_samples_per_second"])
            record.metric, test.median = f"{rate:,.6g} samples a second", batch / rate
            return
        key, per = ("ss", "") if self.scenario == "SingleStream" else ("ms", "per_query_")
        median, p90, p99 = (facts[f"result_{p}.00_percentile_{per}latency_ns"] / 1e9 for p in (50, 90, 99))
        test.median = median / (inferences := rules.inferences_per_query(self.scenario, settings, batch))
        if inferences == 1:
            test.min, test.p90, test.p99 = facts[f"result_min_{per[4:]}latency_ns"] / 1e9, p90, p99
        if facts["early_stopping_met"]:
            record.score = facts[f"early_stopping_latency_{key}"] / 1e9
            record.metric = f"p{settings['target_latency_percentile']:g} latency {duration(record.score)} a query"
