"""Answer a prompt by generating text."""

from collections.abc import Iterator, Mapping, Sequence

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import Prompt, Reply
from benchrun.datatypes.values import Data
from benchrun.providers.local.batching import Tokens, iter_batches
from benchrun.providers.local.model import LOADING_PARAMETERS, LoadedModel

DEFAULT_MAX_TOKENS = 1024


def generate_replies(
    lm: LoadedModel, prompts: Mapping[int, Prompt], batch_size: int
) -> Iterator[tuple[int, Reply]]:
    """Yield the index of each prompt and its generated reply."""
    max_tokens = lm.parameters.get("max_tokens", DEFAULT_MAX_TOKENS)
    rows = []
    for index, prompt in prompts.items():
        (tokens,) = lm.encode([lm.render_prompt(prompt)])
        remaining_tokens = lm.context_window - len(tokens)
        if remaining_tokens < 1:
            yield index, lm.build_too_long_reply(len(tokens))
        elif remaining_tokens < max_tokens:  # unbatched, so that it truncates no other reply
            yield index, _generate_batch(lm, [tokens], remaining_tokens)[0]
        else:
            rows.append((index, tokens))
    for batch in iter_batches(rows, batch_size, can_share_prefix=False):
        replies = _generate_batch(lm, [tokens for _, tokens in batch], max_tokens)
        yield from zip((index for index, _ in batch), replies, strict=True)


def _generate_batch(lm: LoadedModel, sequences: Sequence[Tokens], max_tokens: int) -> list[Reply]:
    torch = lm.torch
    model = lm.model
    eos_ids = model.generation_config.eos_token_id
    eos_ids = [*(eos_ids if isinstance(eos_ids, list) else [eos_ids]), lm.tokenizer.eos_token_id]
    eos_ids = [token for token in eos_ids if token is not None]
    width = max(map(len, sequences))
    padded = [[*[0] * (width - len(tokens)), *tokens] for tokens in sequences]
    mask = [[0] * (width - len(tokens)) + [1] * len(tokens) for tokens in sequences]
    try:
        output = model.generate(
            torch.tensor(padded, device=model.device),
            attention_mask=torch.tensor(mask, device=model.device),
            max_new_tokens=max_tokens,
            eos_token_id=eos_ids,
            pad_token_id=eos_ids[0],
            **_build_sampling_arguments(lm),
        )
    except (TypeError, ValueError) as error:
        raise UsageError(f"the model cannot generate with these settings: {error}") from error
    replies = []
    for tokens, generated in zip(sequences, output[:, width:].tolist(), strict=True):
        eos_index = next((index for index, token in enumerate(generated) if token in eos_ids), None)
        generated = generated[:eos_index]
        reply = Reply(
            lm.tokenizer.decode(generated),
            failure="truncated" if eos_index is None else None,
            model=lm.version,
            input_tokens=len(tokens),
            output_tokens=len(generated),
        )
        replies.append(reply)
    return replies


def _build_sampling_arguments(lm: LoadedModel) -> Data:
    """Return the arguments of `model.generate`. Decoding is greedy without a temperature."""
    reserved_names = (*LOADING_PARAMETERS, "max_tokens", "temperature")
    parameters = lm.parameters
    sampling: Data = {"do_sample": False}
    if parameters.get("temperature"):
        sampling = {"do_sample": True, "temperature": float(parameters["temperature"])}
    return sampling | {
        name: value for name, value in parameters.items() if name not in reserved_names
    }
