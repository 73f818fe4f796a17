"""The descriptor of a model provider."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.values import Data

DEFAULT_CONCURRENCY = 8

BatchFunction = Callable[
    [ModelSettings, Iterable[tuple[Any, Prompt]], int], Iterator[tuple[Any, Reply]]
]


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A model backend for `run`. The hook `benchrun_providers` returns these.

    Args:
        name: The part of `--model` before the first colon.
        connect: Takes the `ModelSettings`, and returns a context manager that yields a function
            from a `Prompt` to text or a `Reply`. That function is called from several threads. It
            raises `Retry` for a transient error, and `UsageError` to end the run; any other
            exception fails that request. Import heavy libraries inside `connect`.
        build_request: Takes the settings and a prompt, and returns the request for a dry run to
            show, so it must need no client or key. It raises `UsageError` for a prompt that cannot
            be sent. By default, the messages, the schema and the parameters are shown.
        base_url: The URL of the provider's own service.
        base_url_env: The environment variable that supplies a default for `--base-url`.
        api_key_env: The environment variable that holds the service's key. Its value becomes
            `settings.api_key` only for a host that may receive it.
        concurrency: The default of `--concurrency`.
        default_parameters: The sampling settings that apply by default, for the report.
        sends_body: Whether a prompt's `body` is sent in place of its text, so that `--prompt`
            cannot apply to it.
        compute_fingerprint: Takes the settings once connected, and returns the `file` name and
            `hash` of a local model, or `None`. A run does not resume if the hash has changed.
        run_batches: For a model that answers in batches. It takes the settings, an iterable of
            `(key, prompt)` and the batch size, and yields each `(key, reply)` in any order. It
            replaces the function that `connect` yields, with no threads, timeouts or retries.
        runs_in_process: Whether the model runs in this process, so that it may judge private gold.

    Example:
        >>> from contextlib import nullcontext
        >>> def connect(settings):
        ...     return nullcontext(lambda prompt: settings.name)
        >>> @benchrun.hookimpl
        ... def benchrun_providers():  # as in --model constant:yes
        ...     return [benchrun.Provider(name="constant", connect=connect)]
        >>> benchrun_providers()[0].concurrency
        8
    """

    name: str
    connect: Callable[[ModelSettings], AbstractContextManager[ModelFunction]]
    build_request: Callable[[ModelSettings, Prompt], Data] | None = None
    base_url: str | None = None
    base_url_env: str | None = None
    api_key_env: str | None = None
    concurrency: int = DEFAULT_CONCURRENCY
    default_parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    sends_body: bool = False
    compute_fingerprint: Callable[[ModelSettings], Data | None] | None = None
    run_batches: BatchFunction | None = None
    runs_in_process: bool = False
