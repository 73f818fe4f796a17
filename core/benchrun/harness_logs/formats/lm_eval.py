"""Reads the samples that lm-eval and lmms-eval write with `--log_samples`."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from msgspec import structs

from benchrun.datatypes.composite_ids import FIELD_NAME_SEPARATOR, read_composite_ids
from benchrun.datatypes.findings import make_file_error
from benchrun.datatypes.log_format import LogFormat, LogSample, MultipleChoice
from benchrun.datatypes.records import Record
from benchrun.datatypes.values import Data, as_text, lookup
from benchrun.harness_logs.samples import as_list
from benchrun.hooks.markers import hookimpl
from benchrun.readers.cells import read_cell

_FILE_NAME = re.compile(r"samples_(.+)_[0-9]{4}-[0-9]{2}-[0-9]{2}T")
_LMMS_FILE_NAME = re.compile(r"[0-9_]+_samples_(.+)\.jsonl")
_NO_MATCH = "[invalid]"
"""The output of a filter whose pattern does not match."""
_RANKING_METRICS = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info")
"""The metrics that rank options, in order of precedence."""


@hookimpl
def benchrun_log_formats() -> list[LogFormat]:
    empty_message = "this is lm-eval's summary; give the samples_*.jsonl that --log_samples writes"
    return [
        LogFormat("lm-eval's samples", is_lm_eval_record, read_lm_eval, empty_message),
        LogFormat("lmms-eval's samples", _is_lmms_eval_record, read_lmms_eval),
    ]


def is_lm_eval_record(data: Data) -> bool:
    is_sample = {"doc_id", "doc", "filtered_resps"} <= data.keys()
    return (is_sample and not _is_lmms_eval_record(data)) or _is_summary(data)


def _is_lmms_eval_record(data: Data) -> bool:
    """Return whether this is a sample of lmms-eval, a fork that drops and flattens some fields."""
    if not {"doc_id", "filtered_resps"} <= data.keys():
        return False
    if "doc" not in data:
        return "target" in data
    return isinstance(data["filtered_resps"], str) or ("input" in data and "arguments" not in data)


def _is_summary(data: Data) -> bool:
    """Return whether this is the `results_*.json` that lm-eval writes beside its samples."""
    return {"results", "configs", "n-shot"} <= data.keys()


def read_lm_eval(record: Record, id_field: str) -> Iterator[LogSample]:
    """Yield the samples of a record, which has generated replies or option log-likelihoods."""
    sample = record.data
    if _is_summary(sample):
        return
    doc_id = sample.get("doc_id")
    name_match = _FILE_NAME.match(PurePath(record.path).name)
    make_sample = partial(
        LogSample,
        id=_read_case_id(sample.get("doc"), id_field),
        row=doc_id + 1 if type(doc_id) is int else None,
        task=name_match[1] if name_match else "",
        filter=as_text(sample.get("filter")),
        input=sample.get("doc"),
        target=_parse_target(sample.get("target")),
        scores=_get_scores(sample),
    )
    if choice := _parse_multiple_choice(sample):
        yield make_sample(choice=choice)
        return
    answers = _get_filtered_replies(sample)
    if not answers:
        yield make_sample(failure="the sample has neither a reply nor option likelihoods")
    replies = [as_text(reply) for reply in as_list(lookup(sample, "resps.0"))] or answers
    if answers and len(replies) != len(answers):
        # A filter kept some of the replies, or took a vote. Find a reply for each answer.
        replies = [_find_reply(answer, replies) for answer in answers]

    for repeat, (reply, answer) in enumerate(zip(replies, answers, strict=False), 1):
        if answer == _NO_MATCH or (reply.strip() and not answer.strip()):
            rejection = "lm-eval's filter found no answer in the reply"
            yield make_sample(repeat=repeat, reply=reply, rejection=rejection)
        elif answer.strip() == reply.strip():  # no filter changed the reply
            yield make_sample(repeat=repeat, reply=reply)
        else:
            yield make_sample(repeat=repeat, reply=reply, extracted=answer.strip())


def _find_reply(answer: str, replies: list[str]) -> str:
    """Return the first reply that contains `answer`, or else the first reply."""
    for reply in replies:
        if answer in reply:
            return reply
    return replies[0]


def read_lmms_eval(record: Record, id_field: str) -> Iterator[LogSample]:
    """Yield the samples of a record that has one generated reply, in lm-eval's nesting."""
    sample = dict(record.data)
    if isinstance(sample["filtered_resps"], str):
        sample["filtered_resps"] = [sample["filtered_resps"]]
    replies = sample.get("resps")
    if isinstance(replies, str):
        sample["resps"] = [[replies]]
    elif isinstance(lookup(replies, "0"), str):
        sample["resps"] = [replies]
    # Its ranked options have losses instead of likelihoods, and their texts are not saved.
    if not isinstance(lookup(sample, "filtered_resps.0"), str) or sample["filtered_resps"][1:]:
        message = (
            f"lmms-eval's sample {as_text(sample['doc_id'])} has no single reply in "
            "filtered_resps, as when options are ranked; only generate_until tasks can be read"
        )
        raise make_file_error("predictions.file", message, record.path, record.line)
    name_match = _LMMS_FILE_NAME.match(PurePath(record.path).name)
    for logged in read_lm_eval(replace(record, data=sample), id_field):
        yield structs.replace(logged, task=name_match[1]) if name_match else logged


def _parse_target(target: Any) -> Any:
    """Parse a list of correct answers, which lm-eval saves as a Python repr."""
    if isinstance(target, str) and target.startswith("["):
        items = read_cell(target, "list", {})
        if isinstance(items, list):
            return [*items, target]  # the text itself may be the correct answer
    return target


def _get_scores(sample: Data) -> dict[str, float]:
    """Return the sample's metrics in [0, 1]. Older logs do not list the metric names."""
    names = as_list(sample.get("metrics")) or [*_RANKING_METRICS, "exact_match"]
    values = {name: sample.get(name) for name in map(as_text, names)}
    return {
        name: float(value)
        for name, value in values.items()
        if isinstance(value, int | float) and 0 <= value <= 1
    }


def _get_filtered_replies(sample: Data) -> list[str]:
    """Return the filtered replies to the sample's only request. `take_first` unwraps the list."""
    responses = as_list(sample.get("filtered_resps"))
    # `arg_1` is the continuation in a likelihood request, and the settings in a generation request.
    is_likelihood = isinstance(lookup(sample, "arguments.gen_args_0.arg_1"), str)
    if len(responses) != 1 or (is_likelihood and not isinstance(responses[0], str)):
        return []
    replies = as_list(responses[0]) or responses
    return replies if all(isinstance(reply, str) for reply in replies) else []


def _parse_multiple_choice(sample: Data) -> MultipleChoice | None:
    """Return the multiple-choice data, if the sample has likelihoods for several options."""
    likelihoods = _parse_likelihoods(as_list(sample.get("filtered_resps")))
    option_count = len(likelihoods)
    if "acc_mutual_info" in sample:  # the second half are the options without the question
        option_count //= 2
    if option_count < 2:
        return None
    requests = [lookup(sample, f"arguments.gen_args_{index}") for index in range(option_count)]
    contexts = [as_text(lookup(request, "arg_0", "")) for request in requests]
    continuations = [
        as_text(lookup(request, "arg_1", "")).removeprefix(" ") for request in requests
    ]
    varies_context = len(set(continuations)) == 1 and len(set(contexts)) > 1
    if varies_context:  # as Winogrande does, whose target is then the shared continuation
        options = [_find_trailing_option(context, sample.get("doc")) for context in contexts]
        candidates = [[position] for position in range(option_count)]
    else:
        options = [text.strip() for text in continuations]
        candidates = _interpret_target(sample.get("target"), options)

    ranking = _get_ranking_metric(sample)
    ranked_texts = contexts if varies_context else continuations
    option_scores = _score_options(ranking, likelihoods, ranked_texts)
    best_position = option_scores.index(max(option_scores))
    # lm-eval's grade of the best option excludes some interpretations of the target.
    if sample.get(ranking) in (0, 1):
        is_correct = sample[ranking]
        consistent = [
            positions for positions in candidates if (best_position in positions) == is_correct
        ]
        candidates = consistent or candidates
    correct_positions = sorted({position for candidate in candidates for position in candidate})
    if varies_context and len(correct_positions) == option_count:
        correct_positions = []
    return MultipleChoice(
        options=tuple(options), picked=(best_position,), right=tuple(correct_positions)
    )


def _get_ranking_metric(sample: Data) -> str:
    for name in _RANKING_METRICS:
        if name in sample:
            return name
    return "acc"


def _parse_likelihoods(responses: list[Any]) -> list[float]:
    """Return the log-likelihood of each response, or `[]` if any response lacks one."""
    likelihoods = []
    for response in responses:
        if not isinstance(response, list):
            return []
        try:
            # Without `take_first`, each response is in a list of its own.
            likelihoods.append(float(lookup(response, "0.0", lookup(response, "0"))))
        except ValueError, TypeError, OverflowError:
            return []
    return [] if any(map(math.isnan, likelihoods)) else likelihoods


def _score_options(ranking: str, likelihoods: list[float], texts: list[str]) -> list[float]:
    """Return the score by which the lm-eval metric `ranking` orders each option."""
    if ranking == "acc_mutual_info":
        return [likelihoods[index] - likelihoods[index + len(texts)] for index in range(len(texts))]
    lengths = [1] * len(texts)
    if ranking == "acc_norm":
        lengths = [len(text) for text in texts]
    elif ranking == "acc_bytes":
        lengths = [len(text.encode(errors="replace")) for text in texts]
    return [
        likelihoods[index] / length if length else -math.inf for index, length in enumerate(lengths)
    ]


def _interpret_target(target: Any, options: list[str]) -> list[list[int]]:
    """Return the correct options, with the target as indexes and as texts. `"1"` may be both."""
    targets = _parse_target(target)
    target_texts = {as_text(item).strip() for item in as_list(targets) or [targets]}
    by_index = [index for index in range(len(options)) if str(index) in target_texts]
    by_text = [index for index, option in enumerate(options) if option in target_texts]
    return [positions for positions in (by_index, by_text) if positions]


def _find_trailing_option(context: str, doc: Any) -> str:
    """Return the longest field of `doc` that `context` ends with, which is the option."""
    fields = doc.values() if isinstance(doc, dict) else ()
    endings = (text for text in fields if isinstance(text, str) and context.endswith(text))
    return max(endings, key=len, default="")


def _read_case_id(document: Any, id_field: str) -> Any:
    """Return the id in a sample's `doc`. `id_field` may be the joined names of a composite id."""
    case_id = lookup(document, id_field)
    if case_id is None and FIELD_NAME_SEPARATOR in id_field and isinstance(document, dict):
        return read_composite_ids([document], id_field.split(FIELD_NAME_SEPARATOR))[0] or None
    return case_id
