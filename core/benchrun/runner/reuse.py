"""Assign saved replies to the planned requests. A reply is one sample, so it answers one case."""

from collections import defaultdict

from benchrun.datatypes.prompts import hash_request
from benchrun.readers.run_log import LogEvent, RequestKey
from benchrun.runner.plan import RequestPlan
from benchrun.runner.run_directory import RunLog

_SampleKey = tuple[str | None, int]
"""A request hash and a repeat."""


def assign_saved_replies(log: RunLog, plan: RequestPlan) -> None:
    """Give each unanswered request a spare reply to the same prompt, saved under any case id."""
    unanswered = {
        key: (request, key[1])
        for key, request in plan.hashes.items()
        if not (log.get_reply(key) and log.latest[key].request == request)
    }
    spare_events = _find_spare_events(log, plan, set(unanswered.values()))
    if not spare_events and not any(log.get_reply(key) for key in unanswered):
        return

    for key, prompt in plan.iter_requests():
        if key not in unanswered:
            continue
        events = spare_events.get(unanswered[key])
        event = events.pop() if events else None
        if event is not None and event.reply:
            # A planned key gets a new event in this loop. Any other would keep a second copy.
            if event.key not in plan.hashes and log.latest.get(event.key) is event:
                log.invalidate_reply(event, f"it was moved to case {key[0]}")
            log.add(key, prompt, event.reply, event.time)
        elif log.get_reply(key):
            log.add(key, prompt, "its request has changed, and was not sent again")


def refresh_input_hashes(log: RunLog, plan: RequestPlan) -> None:
    """Log a reply again if its case changed only in a visible field that the prompt omits."""
    stale_keys = {
        key
        for key in plan.hashes
        if log.get_reply(key) and log.latest[key].inputs not in (None, plan.input_hashes[key[0]])
    }
    if not stale_keys:
        return

    for key, prompt in plan.iter_requests():
        if key not in stale_keys:
            continue
        reply = log.get_reply(key)
        if reply:
            log.add(key, prompt, reply, log.latest[key].time)


def _find_spare_events(
    log: RunLog, plan: RequestPlan, sample_keys: set[_SampleKey]
) -> dict[_SampleKey, list[LogEvent]]:
    """Return the replies for `sample_keys` that answer no current request of their own case."""
    latest_events: dict[_SampleKey, list[LogEvent]] = defaultdict(list)
    unplanned_keys = set()
    for event in log.latest.values():
        if event.reply and (event.request, event.repeat) in sample_keys:
            latest_events[event.request, event.repeat].append(event)
            if event.key not in plan.hashes:
                unplanned_keys.add(event.key)
    current_hashes = plan.hashes | _hash_unplanned_requests(plan, unplanned_keys)
    spare_events = {}
    for sample_key in sample_keys:
        events = latest_events.get(sample_key, [])
        spare = [event for event in events if current_hashes.get(event.key) != event.request]
        # The reply to a case's earlier request is spare too, unless a case has a copy of it.
        earlier = log.completed.get(sample_key)
        if earlier and not any(_has_same_reply(event, earlier) for event in events):
            spare.append(earlier)
        if spare:
            spare_events[sample_key] = spare[::-1]  # so that `pop` takes them in the log's order
    return spare_events


def _has_same_reply(event: LogEvent, other: LogEvent) -> bool:
    return (event.time, event.reply) == (other.time, other.reply)


def _hash_unplanned_requests(plan: RequestPlan, keys: set[RequestKey]) -> dict[RequestKey, str]:
    """Return the request hash of each key whose case is in gold, outside the limit or sample."""
    row_by_id = plan.gold.row_by_id
    rows = {row_by_id[case_id] for case_id, _, _ in keys if case_id in row_by_id}
    if not rows:
        return {}

    hashes_by_id = {}
    for case in plan.gold.read_cases(rows):
        hashes_by_id[case.id] = [hash_request(prompt) for prompt in plan.build_prompts(case)]
    return {
        (case_id, repeat, part): hashes_by_id[case_id][part]
        for case_id, repeat, part in keys
        if part < len(hashes_by_id.get(case_id, ()))
    }
