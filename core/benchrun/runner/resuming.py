"""Decide which saved replies of a run directory a resumed run may reuse."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from benchrun.datatypes.benchmark import Benchmark, Extraction
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import Failure, Reply
from benchrun.datatypes.values import Data, lookup, parse_json_or, show
from benchrun.providers.errors import TOKEN_LIMIT_PARAMETERS, classify_error
from benchrun.readers.run_log import (
    LOG_FILE_NAME,
    SETTINGS_FILE_NAME,
    LogEvent,
    RequestKey,
    RunHistory,
    is_run_directory,
)
from benchrun.readers.sources import PathLike
from benchrun.results import migrations
from benchrun.runner.plan import RequestPlan
from benchrun.runner.reuse import assign_saved_replies, refresh_input_hashes
from benchrun.runner.run_directory import NEW_DIRECTORY_HINT, RunLog, save_settings
from benchrun.runner.secrets import Secrets
from benchrun.runner.token_limits import allows_limit_change, depends_on_limit, get_token_limit

# A change to any of these would mix two experiments. Other settings only select requests.
_IMMUTABLE_SETTINGS = ("condition", "model", "base_url", "parameters", "structured", "prompt")


def select_prompt_patterns(benchmark: Benchmark, output: PathLike | None) -> list[Extraction]:
    """Return the `extract` rules whose patterns the prompts quote.

    A run directory with replies keeps its saved rules, so that fixing a pattern changes no request.
    Otherwise they are the benchmark's current rules.
    """
    current_rules = [rule for rule in benchmark.extract_prediction if rule.pattern]
    if output is None or not is_run_directory(Path(output)):
        return current_rules

    saved = parse_json_or(Path(output, SETTINGS_FILE_NAME).read_bytes(), {})
    try:
        saved_rules = msgspec.convert(saved.get("patterns", []), list[Extraction])
    except msgspec.ValidationError:
        return current_rules

    fields = {answer.field for answer in benchmark.answers}
    if saved_rules == current_rules or any(rule.field not in fields for rule in saved_rules):
        return current_rules
    with Path(output, LOG_FILE_NAME).open("rb") as file:
        return saved_rules if RunHistory(file).completed else current_rules


def resume_run(
    directory: Path, log: RunLog, saved: Data, settings: Data, plan: RequestPlan
) -> None:
    """Invalidate the saved replies that do not answer a planned request, and save `settings`.

    Raise `UsageError` if an immutable setting changed and the log has a valid reply.
    """
    log.input_hashes = plan.input_hashes
    invalid_keys = _find_settings_failures(log, saved, settings)
    valid_events = [event for event in _list_reply_events(log) if event.key not in invalid_keys]

    old_limit = get_token_limit(saved.get("parameters") or {})
    new_limit = get_token_limit(settings["parameters"])
    if new_limit and not allows_limit_change(log.latest.values(), old_limit, new_limit):
        new_limit = None

    if valid_events:
        _require_same_settings(directory, saved, settings, may_change_limit=bool(new_limit))
    if any(migrations.lacks_request_hash(event) for event in valid_events):
        _add_request_hashes(directory, log, saved, plan)
    elif valid_events and _are_all_prompts_changed(log, plan):
        reason = "every prompt has changed, for example through new instructions or visible fields"
        raise _build_mismatch_error(
            directory, [reason, _describe_change("prompts_sha256", saved, settings)]
        )

    # Replies to a case's earlier requests could be reused, so they are invalidated too.
    superseded = [
        event for event in log.completed.values() if log.latest.get(event.key) is not event
    ]
    for event in [*_list_reply_events(log), *superseded]:
        if event.key in invalid_keys or not valid_events:
            log.invalidate_reply(event, "the settings were invalid")
        elif new_limit and event.reply and depends_on_limit(event.reply, old_limit, new_limit):
            log.invalidate_reply(event, "--max-tokens was changed")

    assign_saved_replies(log, plan)
    refresh_input_hashes(log, plan)
    save_settings(directory, settings)


def find_common_rejection(log: RunLog) -> Failure | None:
    """Return the failure kind if there are several replies and all are the same rejection.

    That indicates a wrong setting. A refusal that the model generated is a result, not a rejection.
    """
    replies = [event.reply for event in log.latest.values() if event.reply]
    if len(replies) < 2:
        return None
    if all(reply.failure == "too_long" for reply in replies):
        return "too_long"
    if all(_is_filtered(reply) for reply in replies):
        return "refused"
    return None


def _is_filtered(reply: Reply) -> bool:
    """Return whether the reply's text is an error from a service's content filter."""
    return reply.failure == "refused" and classify_error(403, reply.text) == "refused"


def _list_reply_events(log: RunLog) -> list[LogEvent]:
    return [event for event in log.latest.values() if event.reply]


def _find_settings_failures(log: RunLog, saved: Data, settings: Data) -> Collection[RequestKey]:
    """Return the keys of the replies that failed because of a setting, not of the model."""
    replies = {key: event.reply for key, event in log.latest.items() if event.reply}
    are_all_truncated = all(reply.failure == "truncated" for reply in replies.values())
    has_new_sampling = saved.get("parameters") != settings["parameters"]
    if find_common_rejection(log) or (are_all_truncated and has_new_sampling):
        return replies.keys()
    return {
        key
        for key, reply in replies.items()
        if migrations.is_misclassified_limit_error(reply, classify_error)
    }


def _require_same_settings(
    directory: Path, saved: Data, settings: Data, *, may_change_limit: bool
) -> None:
    """Raise `UsageError` if `settings` and `saved` describe different experiments."""
    parameters = migrations.redact_saved_parameters(saved, lambda raw: Secrets(raw).parameters)
    if may_change_limit:
        for name in TOKEN_LIMIT_PARAMETERS:
            parameters.pop(name, None)
            if name in settings["parameters"]:
                parameters[name] = settings["parameters"][name]
    saved = saved | {"parameters": parameters}

    changes = [
        _describe_change(name, saved, settings)
        for name in _IMMUTABLE_SETTINGS
        if saved.get(name) != settings[name]
    ]
    # The file of examples may change. Only the requests that this affects are sent again.
    for name in ("shots.count", "shots.seed"):
        if lookup(saved, name) != lookup(settings, name):
            changes.append(_describe_change("shots", saved, settings))
            break
    # The version may change, as it does when a label is corrected.
    if _get_benchmark_name(saved) != _get_benchmark_name(settings):
        changes.append(_describe_change("benchmark", saved, settings))

    if not changes:
        files = _list_edited_model_files(saved.get("model_files"), settings["model_files"])
        changes = [f"{file} has changed since its replies were saved" for file in files]
    if changes:
        raise _build_mismatch_error(directory, changes)


def _list_edited_model_files(saved: Data | None, current: Data | None) -> list[str]:
    """Return the files whose hash differs between two fingerprints of a local model."""
    if not (saved and current):
        return []
    saved_hashes = lookup(saved, "imports") or {}
    edited_files = [
        file
        for file, digest in current.get("imports", {}).items()
        if saved_hashes.get(file, digest) != digest
    ]
    if lookup(saved, "hash") != current["hash"] and current["file"] not in edited_files:
        edited_files.insert(0, current["file"])
    return edited_files


def _get_benchmark_name(settings: Data) -> str:
    """Return the name in `settings["benchmark"]`, which has the form `NAME VERSION`."""
    return str(settings.get("benchmark")).rpartition(" ")[0]


def _are_all_prompts_changed(log: RunLog, plan: RequestPlan) -> bool:
    """Return whether the planned cases have replies and none is reusable, as after a rewording."""
    has_saved_reply = any(log.get_reply(key) for key in plan.hashes)
    has_reusable_reply = any(
        (request, key[1]) in log.completed for key, request in plan.hashes.items()
    )
    return has_saved_reply and not has_reusable_reply


def _add_request_hashes(directory: Path, log: RunLog, saved: Data, plan: RequestPlan) -> None:
    """Log each reply that lacks a request hash again, with the hash."""
    prompts = ((case.id, plan.build_prompts(case)) for case in plan.gold.read_cases())
    matches = migrations.match_unhashed_events(
        _list_reply_events(log), prompts, saved.get("prompts_sha256")
    )
    if matches is None:
        raise _build_mismatch_error(
            directory, [_describe_change("prompts_sha256", saved, {"prompts_sha256": plan.sha256})]
        )
    for event, prompt in matches:
        if prompt is not None and event.reply:
            log.add(event.key, prompt, event.reply, event.time)
        else:
            log.invalidate_reply(event, "its case was removed from gold")


def _describe_change(name: str, saved: Data, settings: Data) -> str:
    return f"{name} was {show(saved.get(name), 80)}, and is now {show(settings[name], 80)}"


def _build_mismatch_error(directory: Path, changes: list[str]) -> UsageError:
    message = (
        f"the run in {directory} has different settings; restore them, or {NEW_DIRECTORY_HINT}"
    )
    return UsageError("\n".join([message, *changes]))
