"""One LoadGen test, beside the runtime in a worker."""

from __future__ import annotations

import math
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from armbench.datasets.opening import Dataset, open_dataset
from armbench.integrations.mlperf import LOADGEN_INSTALL, LOADGEN_MODULE
from armbench.integrations.mlperf import settings as rules
from armbench.integrations.mlperf.loadgen import LoadGen, Logs
from armbench.integrations.mlperf.options import MlperfOptions
from armbench.integrations.mlperf.settings import Settings
from armbench.integrations.mlperf.submission import CLASSIFICATION, ROUND
from armbench.integrations.mlperf.tree import NOT_VERIFIED, Tree, slug
from armbench.measure.quality.conventions import refuse_guessed_preprocessing
from armbench.measure.quality.samples import Samples
from armbench.measure.recording import Recording
from armbench.measure.recording.answers import Answers
from armbench.measure.subject import Subject
from armbench.measure.timing.crew import Crew
from armbench.measure.timing.series import Series
from armbench.results.identity import Part
from armbench.results.record import Latency, Mlperf, Notice, Result
from armbench.results.warnings import warning
from armbench.runtimes.instance import Instance
from armbench.support import progress
from armbench.support.errors import UnsupportedError
from armbench.support.files import file_hash
from armbench.support.privacy import anonymous
from armbench.support.units import duration, size
from armbench.tasks.registry import metric_named

_CONF_NAMES = {"resnet50_v1_5": "resnet50"}


class Scenario:
    """Making one reads its files. `run` is the work for a recording, and `write_tree` takes the result of that."""

    def __init__(self, subject: Subject, plan: MlperfOptions, folder: Path) -> None:
        self.model, self._folder, self._notices = subject.model, folder, list[Notice]()
        self.plan, self.accuracy = plan, plan.mode == "accuracy"
        self.scenario = rules.SCENARIOS[str(plan.scenario)]
        self.name = _CONF_NAMES.get(self.model.name) or slug(self.model.name)
        self.user_settings = self._read_user_conf(plan.user_conf) if plan.user_conf else {}
        labelled = None if subject.task.finds_boxes else self.accuracy
        self.dataset: Dataset | None = open_dataset(plan.dataset, labelled) if plan.dataset else None
        if self.dataset:
            _, spec = self.model.first_input
            if self.accuracy:
                refuse_guessed_preprocessing(subject, Samples.open(self.dataset.path))
            next(self.dataset.batches(spec))  # names a missing or misfit sample now
        else:
            message = "Every query was the same input, which stays in the CPU's caches."
            self._notices.append(warning("no-dataset", message))

    def run(self, recording: Recording) -> None:
        job, machine, self._draft = recording.job, recording.job.backend.machine, recording.draft
        result = self._draft.result
        self._draft.warn(*self._notices)
        if machine.meter.counts:
            problem = f"{machine.host} is emulated, and LoadGen's seconds there would be no board's"
            raise UnsupportedError(problem, "`armbench eval` gives its accuracy")
        if not machine.has(LOADGEN_MODULE):
            where = shlex.join(machine.python) + (f" on {machine.host}" if machine.host else "")
            raise UnsupportedError(f"mlperf needs LoadGen in {where}. Install it there with: {LOADGEN_INSTALL}")
        self._tree = Tree(self._folder, self.plan.submitter, self.plan.system, self.name, self.scenario, result)
        series = Series(recording)
        crew = Crew(recording)
        instance = crew.own.first
        assert isinstance(recording.answers, Answers)
        if recording.answers.verdict_on([instance.first_outputs], result).passed is False:
            recording.witness(instance)  # the tolerance depends on what really ran
            if recording.answers.verdict(result).passed is False:
                return
        loadgen = LoadGen(job, instance, self.dataset, self.plan.label_offset)
        self._stands_for = stands_for = loadgen.answers.benchmark
        built_in = loadgen.built_in(self.name, self.scenario)
        official = rules.official(self.scenario, built_in, loadgen.total, (stands_for or CLASSIFICATION).loaded)
        settings = self._settings(official, loadgen, instance, machine.available_bytes() or math.inf)
        self._confs = texts = {
            "user.conf": rules.as_conf(settings, self.name, self.scenario),
            "mlperf.conf": rules.as_conf(built_in, self.name, self.scenario),
        }
        loadgen.configure(texts["user.conf"], self.name, self.scenario, self.accuracy)
        self._logs = logs = self._watch(loadgen, settings)
        crew.blocks.extend(logs.blocks)
        instance.run(job.subject.inputs)  # the last answer to be checked
        series.finish(crew)
        series.enter_in(self._draft)
        is_official = rules.is_official(settings, official, self.accuracy) and self.plan.duration is None
        self._record(logs, loadgen, settings, is_official, recording.answers.verdict(result).passed is False)

    def write_tree(self, result: Result) -> None:
        if (record := result.mlperf) and result.status != "wrong":
            place, record.fields_to_fill = self._tree.write(result, self._logs.files, self._confs, self._stands_for)
            record.logs = place.as_posix()
            if objections := self._tree.objections():
                message = f"MLCommons' {ROUND} checker would refuse this folder: {'; '.join(objections)}."
                result.warnings.append(warning("not-submittable", message))

    def identity(self) -> Part:
        plan = self.plan
        return {
            "sha256": self.dataset.hash() if self.dataset else None,
            "label_offset": plan.label_offset or 0,
            "scenario": self.scenario,
            "mode": plan.mode,
            "duration": plan.duration,
            "user_conf": plan.user_conf and file_hash(plan.user_conf),
        }

    def _read_user_conf(self, path: str) -> Settings:
        settings, ignored = rules.read_user_conf(path, self.name, self.scenario)
        if ignored or not settings:
            problem = (
                f"{', '.join(ignored)} had no effect" if ignored else f"no line is for {self.name}.{self.scenario}"
            )
            self._notices.append(warning("user-conf", f"In {path}, {problem}."))
        return settings

    def _settings(self, official: Settings, loadgen: LoadGen, instance: Instance, free: float) -> Settings:
        loaded = "performance_sample_count_override"
        settings = official | {loaded: int(max(min(official[loaded], free / 2 / loadgen.sample_bytes), 1))}
        if self.plan.duration is not None and self.scenario == "Offline":
            settings["min_query_count"] = 1
        settings |= self.user_settings
        settings[loaded] = min(settings[loaded], loadgen.total)
        if self.plan.duration is not None:
            settings["min_duration"] = round(1000 * self.plan.duration)
        warm_up_s = 0 if self.accuracy else min(max(settings["min_duration"] / 10_000, 0.2), 5)
        fastest = instance.time(warm_up_s, 3, "warm-up").fastest
        settings = rules.expectation(self.scenario, settings, fastest, self.model.batch) | settings
        queries = 0 if self.accuracy else rules.query_bytes(self.scenario, settings)
        if (needed := queries + settings[loaded] * loadgen.sample_bytes) > free:
            raise UnsupportedError(
                f"LoadGen makes its queries beforehand, and with the samples they would take about {size(needed)}; "
                f"only {size(free)} of memory is free. Give a shorter --duration, or smaller counts in user.conf"
            )
        return settings

    def _watch(self, loadgen: LoadGen, settings: Settings) -> Logs:
        batch, start = self.model.batch, time.monotonic()
        per_query = rules.inferences_per_query(self.scenario, settings, batch)
        seconds = 0 if self.accuracy else settings["min_duration"] / 1000
        if self.accuracy:
            inferences = loadgen.total / (1 if self.scenario == "SingleStream" else batch)
        elif self.scenario == "Offline":
            inferences = max(settings["min_query_count"], 1.1 * seconds * settings["target_qps"]) / batch
        else:
            inferences = settings["min_query_count"] * per_query
        with progress.task(f"LoadGen: {self.model.name}, {self.scenario}, {self.plan.mode}", 1) as update:
            return loadgen.run(
                lambda count: update(min(count / inferences, (time.monotonic() - start) / seconds if seconds else 1))
            )

    def _record(self, logs: Logs, loadgen: LoadGen, settings: Settings, official: bool, is_wrong: bool) -> None:
        draft, result, facts = self._draft, self._draft.result, logs.facts
        result.mlperf = record = Mlperf(
            scenario=self.scenario,
            mode="accuracy" if self.accuracy else "performance",
            loadgen=facts["loadgen_version"].partition(" @")[0],
            metric="no score",
            official_settings=official,
        )
        if self.accuracy:
            self._record_accuracy(record, logs, loadgen)
        else:
            self._record_performance(record, facts, settings)
        (process,) = result.processes  # LoadGen keeps single latencies to itself
        process.samples_s, process.median_s = [], result.test_s.median if result.test_s else None
        draft.warn(warning("unverified", f"{self.scenario}, {record.metric} (unverified). {NOT_VERIFIED}"))
        if not official:
            cause = "--duration or user.conf changed the settings, or too few samples fit in memory"
            draft.warn(warning("not-official", f"This is not an official test: {cause}."))
        if record.valid is False and not is_wrong:
            reasons = [facts.get("result_invalid_reason", ""), facts.get("error_runtime", "")]
            reasons += [] if facts["early_stopping_met"] else [facts["early_stopping_result"]]
            draft.warn(warning("invalid", "LoadGen did not call this test valid."))
            reason = " ".join(" ".join(reasons).replace("*", "").split())
            draft.fail("test", "invalid", f"LoadGen calls this test INVALID: {reason}")

    def _record_accuracy(self, record: Mlperf, logs: Logs, loadgen: LoadGen) -> None:
        result = self._draft.result
        result.test_s, result.timeline = None, []
        result.accuracy = accuracy = loadgen.answers.accuracy(logs.responses())
        accuracy.dataset = anonymous(str(self.plan.dataset), self._draft.subject.options.host)
        name, record.score = next(iter(accuracy.metrics.items()))
        record.metric = f"{metric_named(name).label} {record.score:.3%}"

    def _record_performance(self, record: Mlperf, facts: Mapping[str, Any], settings: Settings) -> None:
        result, batch = self._draft.result, self.model.batch
        assert result.test_s
        record.valid = facts["result_validity"] == "VALID"
        result.test_s = test = Latency(median=0, count=result.test_s.count, cpu=result.test_s.cpu)
        if self.scenario == "Offline":
            record.score = rate = float(facts["result_samples_per_second"])
            record.metric, test.median = f"{rate:,.6g} samples a second", batch / rate
            return
        key, per = ("ss", "") if self.scenario == "SingleStream" else ("ms", "per_query_")
        median, p90, p99 = (facts[f"result_{p}.00_percentile_{per}latency_ns"] / 1e9 for p in (50, 90, 99))
        inferences = rules.inferences_per_query(self.scenario, settings, batch)
        test.median = median / inferences
        if inferences == 1:
            test.min, test.p90, test.p99 = facts[f"result_min_{per[4:]}latency_ns"] / 1e9, p90, p99
        if facts["early_stopping_met"]:
            record.score = facts[f"early_stopping_latency_{key}"] / 1e9
            record.metric = f"p{settings['target_latency_percentile']:g} latency {duration(record.score)} a query"
