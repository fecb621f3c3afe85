"""Runs a job, and enters in a draft what its workers did and whether their answers were right."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from armbench.graph.reference import Arrays
from armbench.machines.failures import WorkerFailure
from armbench.machines.machine import Machine
from armbench.measure.feeding.starting import decoding_of_frames
from armbench.measure.job import Job, prepare
from armbench.measure.recording.answers import Answers
from armbench.measure.recording.draft import Draft
from armbench.measure.subject import Subject
from armbench.results import store
from armbench.results.record import Result
from armbench.runtimes.choosing import open_backend
from armbench.runtimes.instance import Instance
from armbench.runtimes.runtime import Backend

if TYPE_CHECKING:
    from armbench.measure.language.answers import LanguageAnswers

Prepare = Callable[[Subject, Backend], Job]


@dataclass(eq=False)
class Recording:
    """A job that is ready. Start each process here, and `witness` it when its work is over."""

    job: Job
    draft: Draft
    answers: Answers | LanguageAnswers
    neighbours: Sequence[Recording] = ()
    whole_sound: Arrays | None = None

    @property
    def is_on_gpu(self) -> bool:
        return self.draft.result.config.is_on_gpu

    def start(self, profile: bool = False) -> Instance:
        """A fresh worker that has run its first inference."""
        instance = self.job.load(profile)
        self.draft.enter_versions(instance)
        return instance.run_first()

    def witness(self, instance: Instance) -> None:
        """Keep its first answer and its last, which must be to the subject's own inputs. The first says what ran."""
        is_first = not self.answers.first
        self.answers.witness(instance)
        if listening := self.job.subject.listening:
            self.draft.result.sound = listening.sound(instance.first_outputs)
        if is_first:
            self.draft.enter_what_ran(instance, self.job.backend)

    def judged(self, draft: Draft | None = None) -> Draft:
        """A copy of its draft, or of this one, with the verdict on all that has been witnessed so far."""
        draft = (draft or self.draft).copy()
        if self.answers.first:
            draft.result.check = self.answers.verdict(draft.result)
            draft.warn(*self.answers.notices(draft.result.check))
        if draft.result.company:
            draft.enter_neighbours([neighbour.judged().result for neighbour in self.neighbours])
        return draft


@contextmanager
def open_recording(draft: Draft, machine: Machine | None = None, prepare: Prepare = prepare) -> Iterator[Recording]:
    """Every worker ends with the block. `machine` is one that is already open."""
    subject = draft.subject
    if subject.calibrates_on_pictures:
        from armbench.measure.quality.conventions import refuse_guessed_preprocessing

        refuse_guessed_preprocessing(subject)
    if subject.footage and (blank := subject.task.blank_outputs()):
        decoding_of_frames(subject, blank)  # it is refused before the work
    with open_backend(subject.model, subject.type, subject.options, machine) as backend, ExitStack() as closing:
        draft.enter_backend(backend)
        job = prepare(subject, backend)
        draft.enter_job(job)
        neighbours = [closing.enter_context(open_recording(Draft(one), backend.machine)) for one in subject.neighbours]
        yield Recording(job, draft, _answers_for(job), neighbours)


def _answers_for(job: Job) -> Answers | LanguageAnswers:
    if not job.subject.model.language:
        return Answers(job)
    from armbench.measure.language.answers import LanguageAnswers

    return LanguageAnswers(job)


def record(
    draft: Draft, work: Callable[[Recording], object], machine: Machine | None = None, prepare: Prepare = prepare
) -> Result:
    """Prepare, do the work and judge it. A worker's failure is entered in the result, and not raised."""
    with suppress(WorkerFailure), draft.taking_blame(), open_recording(draft, machine, prepare) as recording:
        work(recording)
        result = recording.judged().finished()
        answer = recording.answers.first if recording.whole_sound is None else recording.whole_sound
        result.outputs = answer if result.kind == "run" and answer else None
        return result
    return draft.finished()


def record_and_store(draft: Draft, work: Callable[[Recording], object], *then: Callable[[Result], object]) -> Result:
    """What is `then` done with the result may add to it, or fail: it is stored either way."""
    store.make_ready(draft.subject.options.results)
    result = record(draft, work)
    try:
        for step in then:
            step(result)
    finally:
        store.save(result, draft.subject.options.results)
    return result


def run_once(recording: Recording) -> None:
    """The work that only shows what runs, and whether its answer is right."""
    with recording.start() as instance:
        recording.witness(instance)
