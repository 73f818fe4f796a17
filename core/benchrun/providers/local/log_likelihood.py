"""Answer a closed choice by the log-likelihood of each option's key."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any, NamedTuple

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import Prompt, Reply
from benchrun.datatypes.values import Data
from benchrun.providers.local.batching import Row, Tokens, get_common_prefix_length, iter_batches
from benchrun.providers.local.model import LoadedModel


class _TokenizedChoice(NamedTuple):
    """A closed choice, as tokens."""

    context: Tokens
    options: dict[str, Tokens]
    """The tokens that follow `context`, for each option's key."""

    def list_sequences(self) -> list[Tokens]:
        """Return the distinct input sequences. All single-token options share one."""
        return list(dict.fromkeys(self.context + tokens[:-1] for tokens in self.options.values()))


def score_choices(
    lm: LoadedModel, prompts: Mapping[int, Prompt], batch_size: int
) -> Iterator[tuple[int, Reply]]:
    """Yield the index of each prompt and a reply that selects its most likely option."""
    questions: dict[int, _TokenizedChoice] = {}
    rows: list[Row] = []
    for index, prompt in prompts.items():
        question = questions[index] = _tokenize_choice(lm, prompt)
        sequences = question.list_sequences()
        if (length := max(map(len, sequences))) > lm.context_window:
            yield index, lm.build_too_long_reply(length)
        else:
            rows += [(index, tokens) for tokens in sequences]
    scores: dict[int, dict[str, float]] = {index: {} for index in questions}
    for batch in iter_batches(rows, batch_size, can_share_prefix=lm.can_share_prefix):
        starts = [len(questions[index].context) - 1 for index, _ in batch]
        tables = _compute_log_probabilities(lm, [tokens for _, tokens in batch], starts)
        for (index, tokens), table in zip(batch, tables, strict=True):
            context, options = questions[index]
            for key, option in options.items():
                if context + option[:-1] == tokens:
                    scores[index][key] = float(table[range(len(option)), option].sum())
            if len(scores[index]) == len(options):
                ordered_scores = {key: scores[index][key] for key in options}
                yield index, _build_reply(lm, prompts[index], ordered_scores, len(context))


def format_option_replies(prompt: Prompt) -> tuple[dict[str, str], str]:
    """Return each option's reply up to the end of its key, and the suffix that closes a reply.

    These are `{"answer": "A` and `"}` if the prompt asks for JSON, and else the bare key and `""`.
    """
    keys = list(prompt.choices or ())
    properties = (prompt.schema or {}).get("properties", {})
    enum_properties = ((name, schema) for name, schema in properties.items() if "enum" in schema)
    field, schema = next(enum_properties, ("answer", {"type": "string"}))
    name = json.dumps(field, ensure_ascii=False)
    if not any(name in message["content"] for message in prompt.messages):
        return {key: key for key in keys}, ""
    if schema.get("type") != "string":
        return {key: f"{{{name}: {key}" for key in keys}, "}"
    return {key: f"{{{name}: {json.dumps(key, ensure_ascii=False)[:-1]}" for key in keys}, '"}'


def _tokenize_choice(lm: LoadedModel, prompt: Prompt) -> _TokenizedChoice:
    # A reasoning model must not start a reasoning block, since the answer follows directly.
    prefix = lm.render_prompt(prompt, enable_thinking=False)
    options, ending = format_option_replies(prompt)
    texts = [prefix + option for option in options.values()]
    encoded = lm.encode(texts)
    prefix_length = get_common_prefix_length(encoded)
    suffixes = [tokens[prefix_length:] for tokens in encoded]
    if _has_proper_prefix(suffixes):
        # "1" is always more likely than "10", unless each includes its terminator.
        encoded = lm.encode([text + (ending or lm.tokenizer.eos_token) for text in texts])
        prefix_length = get_common_prefix_length(encoded)
        suffixes = [tokens[prefix_length:] for tokens in encoded]
    return _TokenizedChoice(encoded[0][:prefix_length], dict(zip(options, suffixes, strict=True)))


def _has_proper_prefix(sequences: Sequence[Tokens]) -> bool:
    """Return whether any of `sequences` is the start of a longer one."""
    return any(
        len(shorter) < len(longer) and longer[: len(shorter)] == shorter
        for shorter, longer in permutations(sequences, 2)
    )


def _compute_log_probabilities(
    lm: LoadedModel, sequences: Sequence[Tokens], starts: Sequence[int]
) -> list[Any]:
    """Return each sequence's next-token log-probabilities, from its index in `starts` onward."""
    torch = lm.torch
    device = lm.model.device
    options: Data = {"use_cache": False}
    prefix_length = min(get_common_prefix_length(sequences), *starts)
    if lm.can_share_prefix and prefix_length and len(sequences) > 1:
        # The common prefix (instructions and examples) is computed only once.
        cache = lm.compute_cache(sequences[0][:prefix_length])
        cache.batch_repeat_interleave(len(sequences))
        options = {"use_cache": True, lm.cache_name: cache}
        sequences = [tokens[prefix_length:] for tokens in sequences]
        starts = [start - prefix_length for start in starts]
    width = max(map(len, sequences))
    # No token attends to those after it, so padding on the right needs no mask.
    padded = torch.tensor([[*tokens, *[0] * (width - len(tokens))] for tokens in sequences])
    spans = [range(start, len(tokens)) for start, tokens in zip(starts, sequences, strict=True)]
    positions = list(range(width))
    if "logits_to_keep" in lm.forward_parameters:
        # Logits for every position would take most of the memory, and a fifth of the time.
        positions = sorted({position for span in spans for position in span})
        options["logits_to_keep"] = torch.tensor(positions, device=device)
    with torch.inference_mode():
        logits = lm.model(padded.to(device), **options).logits
    return [
        logits[row, [positions.index(position) for position in span]].float().log_softmax(-1)
        for row, span in enumerate(spans)
    ]


def _build_reply(
    lm: LoadedModel, prompt: Prompt, scores: Mapping[str, float], input_tokens: int
) -> Reply:
    """Return the reply with the highest of `scores`, and their softmax as its probabilities."""
    choice = max(scores, key=scores.__getitem__)
    weights = {key: math.exp(score - scores[choice]) for key, score in scores.items()}
    total = math.fsum(weights.values())
    if math.isnan(total):
        raise UsageError("the model's logits are NaN; try --param dtype=float32")
    options, ending = format_option_replies(prompt)
    return Reply(
        options[choice] + ending,
        choice=choice,
        probabilities={key: weight / total for key, weight in weights.items()},
        model=lm.version,
        input_tokens=input_tokens,
        output_tokens=0,
        structured=True,
    )
