"""Prepare the outcome of a request for saving: limit its size, and redact its secrets."""

from dataclasses import replace

from benchrun.datatypes.findings import BenchrunError
from benchrun.datatypes.prompts import Reply, Retry
from benchrun.providers.errors import MAX_REPLY_BYTES, REPLY_TOO_LARGE, RequestError
from benchrun.runner.scheduler import Outcome
from benchrun.runner.secrets import Secrets

MAX_ERROR_LENGTH = 500


def limit_reply_size(outcome: Outcome) -> Outcome:
    """Return `outcome`, or an error in place of a reply that is over `MAX_REPLY_BYTES`."""
    if isinstance(outcome, Reply) and len(outcome.text) > MAX_REPLY_BYTES:
        return RequestError(REPLY_TOO_LARGE)
    return outcome


def redact_reply(reply: Reply, secrets: Secrets) -> Reply:
    """Return `reply` without secrets in any of its text fields."""
    is_answer = reply.failure is None and reply.choice is None
    text = secrets.redact(reply.text, is_answer=is_answer)

    choice = reply.choice
    if choice:
        choice = secrets.redact(choice, is_answer=True)
    model = reply.model
    if model:
        model = secrets.redact(model)
    unknown_ending = reply.unknown_ending
    if unknown_ending:
        unknown_ending = secrets.redact(unknown_ending)

    return replace(reply, text=text, choice=choice, model=model, unknown_ending=unknown_ending)


def redact_error(error: BaseException, secrets: Secrets) -> str:
    """Return the error's message without secrets. Only a fatal error keeps its full length."""
    if isinstance(error, BenchrunError):
        return secrets.redact(error.message)
    prefix = "" if isinstance(error, Retry | RequestError) else f"{type(error).__name__}: "
    return secrets.redact(f"{prefix}{error}")[:MAX_ERROR_LENGTH]
