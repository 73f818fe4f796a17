"""Sends a judge's requests through the providers, scheduler and secret redaction of `run`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from benchrun.datatypes.findings import BenchrunError, UsageError
from benchrun.datatypes.graders import GraderContext, Ungraded
from benchrun.datatypes.prompts import Prompt, Reply
from benchrun.datatypes.values import Data, hash_content, listing, show
from benchrun.graders.judging.requests import JudgeRequest, JudgeResult
from benchrun.graders.judging.settings import parse_judge_settings
from benchrun.graders.judging.verdicts import find_verdict
from benchrun.providers.hosts import is_local_model
from benchrun.runner.dispatcher import MAX_CONSECUTIVE_FAILURES
from benchrun.runner.outcomes import limit_reply_size, redact_error, redact_reply
from benchrun.runner.providers import build_request, parse_model_settings, resolve_provider
from benchrun.runner.scheduler import Outcome, Scheduler, create_sender
from benchrun.runner.secrets import Secrets
from benchrun.runner.usage import estimate_usage, parse_price, summarize_usage

_MODEL_HASH_LENGTH = 12
_JUDGE_FLAGS = {
    "--model": "--judge",
    "--base-url": "--judge-base-url",
    "--param": "--judge-param",
    "--api-key-env": "--judge-api-key-env",
    "--price": "--judge-price",
    "--concurrency": "--judge-concurrency",
    "--temperature": "--judge-param temperature",
    "--max-tokens": "--judge-param max_tokens",
    "--timeout": "judge_timeout",
    "--rate-limit": "judge_rate_limit",
    "--retries": "judge_retries",
}
"""The judge's equivalent of each flag that the errors of `run` name."""


@contextmanager
def _rename_flags() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        message = re.sub(
            r"--[a-z-]+", lambda flag: _JUDGE_FLAGS.get(flag[0], flag[0]), error.message
        )
        raise UsageError(f"the judge: {message.replace(', --no-structured', '')}") from error


class JudgeClient:
    """The judge that a command's settings select. Creating one validates them."""

    def __init__(self, context: GraderContext) -> None:
        self._context = context
        settings = parse_judge_settings(context.settings)
        self._settings = settings
        with _rename_flags():
            model_settings = parse_model_settings(
                settings.model, settings.base_url, settings.parameters, False, settings.timeout
            )
            self._provider, self._model_settings = resolve_provider(
                context.plugin, model_settings, settings.api_key_env
            )
            self._price = parse_price(settings.price)
            concurrency = settings.concurrency
            self._scheduler = Scheduler(
                self._provider.concurrency if concurrency is None else concurrency,
                settings.rate_limit,
                settings.timeout,
                # The first attempt has already waited through the whole backoff.
                min(settings.retries, 1) if context.is_retry else settings.retries,
            )
        self._secrets = Secrets(settings.parameters, settings.model, self._model_settings.api_key)
        self._may_quote = not (context.is_restricted or context.is_private)

    def resolve_settings(self) -> Data:
        """Return what determines a verdict. Raise `UsageError` if gold may not be sent."""
        if not self._context.is_dry_run:
            self._require_permission()
        provider = self._provider
        fingerprint = None
        if provider.compute_fingerprint:
            with _rename_flags(), provider.connect(self._model_settings):
                fingerprint = provider.compute_fingerprint(self._model_settings)
        resolved_settings = {
            "judge": self._settings.model,
            "base_url": self._model_settings.base_url,
            "parameters": dict(provider.default_parameters) | self._secrets.parameters,
            "model_hash": hash_content(fingerprint)[:_MODEL_HASH_LENGTH] if fingerprint else None,
        }
        return {name: value for name, value in resolved_settings.items() if value}

    def run_requests(
        self, requests: Sequence[tuple[str, JudgeRequest]]
    ) -> Iterator[tuple[str, JudgeResult | Ungraded]]:
        """Yield each result as it arrives. Stop sending after `MAX_CONSECUTIVE_FAILURES`."""
        # A retry is in the order of the keys, which are hashes, so that a cluster of failures
        # cannot block the same later requests twice.
        pending = dict(sorted(requests) if self._context.is_retry else requests)
        failure_count = 0

        def iter_prompts() -> Iterator[tuple[Any, Prompt]]:
            for key, request in list(pending.items()):
                if failure_count >= MAX_CONSECUTIVE_FAILURES:
                    return
                yield key, Prompt(request["prompt"])

        with _rename_flags(), self._provider.connect(self._model_settings) as ask:
            send = create_sender(self._provider, self._model_settings, self._scheduler, ask)
            for key, outcome in send(iter_prompts()):
                result = self._parse_outcome(pending.pop(str(key)), outcome)
                if isinstance(result, Ungraded):
                    failure_count += 1
                else:
                    failure_count = 0
                yield str(key), result
        cause = f"it was not sent, after {MAX_CONSECUTIVE_FAILURES} consecutive failures"
        for digest in pending:
            yield digest, Ungraded(cause)

    def estimate_cost(self, requests: list[JudgeRequest]) -> Data:
        bodies = (
            build_request(self._provider, self._model_settings, Prompt(request["prompt"]))
            for request in requests
        )
        usage = estimate_usage(bodies, self._settings.parameters, self._price)
        figures = {name: value for name, value in usage.items() if value is not None}
        return {"judge": self._settings.model} | figures

    def summarize_usage(self, results: list[JudgeResult]) -> Data:
        replies = [Reply(**result["reply"]) for result in results]
        versions = sorted({reply.model for reply in replies if reply.model})
        usage = summarize_usage(replies, self._price)
        if not versions:
            return usage
        return {"model_version": " and ".join(versions), **usage}

    def _require_permission(self) -> None:
        context = self._context
        settings = self._settings
        if context.is_restricted and not settings.allow_restricted:
            raise UsageError(
                "the inputs are restricted, so nothing is sent to the judge\nIf your agreement on "
                f"their use lets {settings.model} receive them, add --allow-restricted."
            )
        is_local = is_local_model(self._provider, self._model_settings.base_url)
        if context.is_private and not (is_local or settings.allow_private):
            raise UsageError(
                f"gold is private and the judge {settings.model} is remote, so nothing is sent\n"
                "Use a judge on this machine, or add --judge-allow-private."
            )

    def _parse_outcome(self, request: JudgeRequest, outcome: Outcome) -> JudgeResult | Ungraded:
        outcome = limit_reply_size(outcome)
        if not isinstance(outcome, Reply):
            message = redact_error(outcome, self._secrets)
            # The server's error may quote the case.
            if isinstance(outcome, BenchrunError):
                raise type(outcome)(message if self._may_quote else message.partition("\n")[0])
            cause = message if self._may_quote else message.partition(":")[0]
            return Ungraded(f"the judge's request failed: {cause}")
        reply = redact_reply(outcome, self._secrets)
        if reply.failure == "truncated":
            return Ungraded("the judge's reply is truncated; raise --judge-param max_tokens=N")
        if reply.failure:
            return Ungraded(f"the judge's request failed: {reply.failure}")
        verdict = find_verdict(reply.text, request["verdicts"], request["answers"])
        if verdict is None:
            cause = f"expected one verdict of {listing(request['verdicts'])} in the judge's reply"
            return Ungraded(f"{cause}, found {show(reply.text, 200)}" if self._may_quote else cause)
        fields = {name: value for name, value in asdict(reply).items() if value is not None}
        return JudgeResult(verdict=verdict, reply=fields)
