"""The provider `hf`: a Hugging Face language model that runs in this process."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import Data, hash_content
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.providers.local.generation import DEFAULT_MAX_TOKENS, generate_replies
from benchrun.providers.local.log_likelihood import score_choices
from benchrun.providers.local.model import LoadedModel

_SORT_WINDOW_SIZE = 512
"""The number of prompts that are sorted by length together, to form batches with little padding."""


@hookimpl
def benchrun_providers() -> list[Provider]:
    provider = Provider(
        name="hf",
        connect=connect,
        build_request=build_request,
        default_parameters={"temperature": 0, "max_tokens": DEFAULT_MAX_TOKENS},
        compute_fingerprint=compute_fingerprint,
        run_batches=run_batches,
        runs_in_process=True,
    )
    return [provider]


def build_request(settings: ModelSettings, prompt: Prompt) -> Data:
    return {"messages": prompt.messages, **settings.parameters}


def compute_fingerprint(settings: ModelSettings) -> Data | None:
    """Hash the listing of a model directory, which has no version and may be overwritten."""
    directory = Path(settings.name)
    if not directory.is_dir():
        return None
    stats = {file.name: file.stat() for file in directory.iterdir() if file.is_file()}
    entries = {name: [stat.st_size, int(stat.st_mtime)] for name, stat in stats.items()}
    return {"file": settings.name, "hash": hash_content(entries)}


@contextmanager
def connect(settings: ModelSettings) -> Iterator[ModelFunction]:
    _import_libraries()  # a missing extra is reported before the run directory is created

    def ask(prompt: Prompt) -> Reply:
        _, reply = next(run_batches(settings, [(None, prompt)], batch_size=1))
        return reply

    yield ask


def run_batches[Key](
    settings: ModelSettings, requests: Iterable[tuple[Key, Prompt]], batch_size: int
) -> Iterator[tuple[Key, Reply]]:
    """Score closed choices by log-likelihood, and generate text for the other prompts."""
    torch, transformers = _import_libraries()
    model = None
    for window in batched(requests, _SORT_WINDOW_SIZE, strict=False):
        # Loading is deferred, so that a finished run resumes immediately.
        if model is None:
            model = LoadedModel(torch, transformers, settings)

        choice_prompts = {}
        text_prompts = {}
        for index, (_, prompt) in enumerate(window):
            if prompt.choices and settings.structured:
                choice_prompts[index] = prompt
            else:
                text_prompts[index] = prompt
        try:
            for index, reply in score_choices(model, choice_prompts, batch_size):
                yield window[index][0], reply
            for index, reply in generate_replies(model, text_prompts, batch_size):
                yield window[index][0], reply
        except torch.cuda.OutOfMemoryError:
            raise UsageError("the GPU is out of memory; lower --concurrency") from None


def _import_libraries() -> tuple[Any, Any]:
    purpose, packages = "the provider hf", "torch transformers"
    torch = import_optional("torch", "local", purpose, packages)
    return torch, import_optional("transformers", "local", purpose, packages)
