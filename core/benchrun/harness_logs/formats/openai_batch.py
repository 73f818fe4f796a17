"""Reads the output of OpenAI's batch service: chat, completions and the Responses API."""

from collections.abc import Iterator
from functools import partial

from benchrun.datatypes.completions import parse_completions
from benchrun.datatypes.log_format import LogFormat, LogSample
from benchrun.datatypes.records import Record
from benchrun.datatypes.values import Data, lookup, show
from benchrun.harness_logs.samples import describe_failure
from benchrun.hooks.markers import hookimpl


@hookimpl
def benchrun_log_formats() -> list[LogFormat]:
    return [LogFormat("OpenAI batch output", is_batch_record, read_openai_batch)]


def is_batch_record(data: Data) -> bool:
    return {"custom_id", "response", "error"} <= data.keys()


def read_openai_batch(record: Record, id_field: str) -> Iterator[LogSample]:
    """Yield one repeat for each completion of a request."""
    row = record.data
    make_sample = partial(LogSample, id=row.get("custom_id"), row=row.get("custom_id"))
    body = lookup(row, "response.body")
    error = row.get("error") or lookup(body, "error")
    if error or lookup(row, "response.status_code") != 200:
        yield make_sample(repeat=1, failure=f"the request failed: {show(error, 100)}")
        return
    for repeat, completion in enumerate(parse_completions(body), 1):
        yield make_sample(
            repeat=repeat,
            reply=completion.text,
            failure=describe_failure(completion),
            unknown_ending=completion.unknown_ending,
        )
