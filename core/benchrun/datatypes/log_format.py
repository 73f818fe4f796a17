"""The descriptor of a harness's log format, and the samples that it yields."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from benchrun.datatypes.records import Record
from benchrun.datatypes.values import Data


class MultipleChoice(Struct, frozen=True, kw_only=True):
    """The options of a `LogSample`, which benchrun maps to gold's even if they were shuffled.

    Args:
        options: The text of each option, in the order that the model saw.
        picked: The index of each option that the model chose, from 0.
        right: The index of each option that is correct according to the log. It may be empty.

    Example:
        >>> choice = benchrun.MultipleChoice(options=("no", "yes"), picked=(1,), right=(1,))
        >>> choice.options[choice.picked[0]]
        'yes'
    """

    options: tuple[str, ...]
    picked: tuple[int, ...]
    right: tuple[int, ...]


class LogSample(Struct, frozen=True, kw_only=True):
    """One sample of a harness's log, which benchrun turns into one prediction.

    Args:
        id: The case's id, or `None` if the log only numbers its samples.
        row: The id to use if the benchmark has no id field: usually the sample's number, from 1.
        task: The task's name, if each task numbers its samples separately.
        repeat: Identifies the repeat, if the case was run several times.
        filter: The name of the extraction method, if the log repeats its samples for several.
        input: What the model was asked: the prompt's text or messages, or the case's fields by
            name. The log is refused if it lacks the visible text of the case with this id.
        reply: The model's text, or `None` if it generated none, as when options are ranked.
        failure: Why the reply cannot be scored: it failed, was refused or was truncated.
        extracted: The answer that the harness extracted from the reply without using the target.
        rejection: The harness's reason, if it looked for an answer and found none.
        choice: The options, if the sample is a multiple-choice question.
        target: The correct answer according to the log, or a list of them. It is compared with
            gold, and never scored.
        scores: The harness's scores for this sample, from 0 to 1, by name. They are compared with
            benchrun's.
        reduced: The method and value of the log's overall score, if it is not the mean of repeats.
        unknown_ending: The finish reason, if it is not recognised. The reply is scored, with a
            warning.
        invalidated: Whether a reviewer withdrew the sample. It is left out, and counted.
        attempt: An id that the retries of a task share, and this retry's sort key. Only the
            samples with the highest key are read.

    Example:
        >>> benchrun.LogSample(id="c1", reply="The answer is yes.", target="yes").id
        'c1'
    """

    id: Any = None
    row: Any = None
    task: str = ""
    repeat: Any = None
    filter: str = ""
    input: Any = None
    reply: str | None = None
    failure: str | None = None
    extracted: str | None = None
    rejection: str | None = None
    choice: MultipleChoice | None = None
    target: Any = None
    scores: Mapping[str, float] = {}
    reduced: tuple[str, float] | None = None
    unknown_ending: str | None = None
    invalidated: bool = False
    attempt: tuple[str, str] | None = None


@dataclass(frozen=True)
class LogFormat:
    """A harness's log, accepted as predictions. A plugin returns it from `benchrun_log_formats`.

    The log may be in any file format that benchrun reads. Its first record selects the log format.

    Args:
        name: The name in messages, which completes "read as ...".
        recognize: Takes the fields of a record, and returns whether it belongs to such a log.
        read: Takes a recognised `Record` and the name of gold's id field, and yields each
            `LogSample` in the record.
        empty_message: The error message for a log that has no samples.

    Example:
        >>> def read_run(record, id_field):
        ...     yield benchrun.LogSample(id=record.data["key"], reply=record.data["completion"])
        >>> log_format = benchrun.LogFormat("an Acme log", lambda data: "acme" in data, read_run)
        >>> log_format.recognize({"acme": 1, "key": "c1", "completion": "yes"})
        True
    """

    name: str
    recognize: Callable[[Data], bool]
    read: Callable[[Record, str], Iterable[LogSample]]
    empty_message: str = "this log has no samples"
