"""Load a causal language model, and tokenize prompts for it."""

import inspect
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelSettings, Prompt, Reply
from benchrun.providers.local.batching import Tokens

LOADING_PARAMETERS = ("device", "dtype", "revision", "seed")


class LoadedModel:
    """A causal language model with its tokenizer.

    Attributes:
        context_window: The maximum number of input and output tokens in one sequence.
        version: Its name, with its commit if it comes from the hub.
        forward_parameters: The parameter names of its forward pass.
        cache_name: The parameter for its KV cache, whose name depends on the transformers version.
        can_share_prefix: Whether a batch can reuse the cache of a common prefix.
    """

    def __init__(self, torch: Any, transformers: Any, settings: ModelSettings) -> None:
        self.torch = torch
        self.parameters = parameters = settings.parameters
        name = settings.name
        revision = parameters.get("revision", "main")
        device = parameters.get("device") or _select_device(torch)
        # Most CPUs are many times slower in the half precision that weights are saved in.
        dtype = parameters.get("dtype", "float32" if device == "cpu" else "auto")
        load_options = {"revision": revision, "trust_remote_code": False}
        if sys.stderr is None or not sys.stderr.isatty():
            transformers.utils.logging.disable_progress_bar()
        try:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, **load_options)
            model = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype=dtype, **load_options
            )
            self.model = model.to(device).eval()
        except Exception as error:  # the libraries' errors share no narrower base
            reason = str(error).strip().partition("\n")[0]
            raise UsageError(f"cannot load {name} as a causal language model: {reason}") from error
        max_positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self.context_window: int = max_positions or self.tokenizer.model_max_length
        self.version = name
        if not Path(name).is_dir():  # the hub's cache names each snapshot after its commit
            config = transformers.utils.cached_file(name, "config.json", revision=revision)
            self.version += f"@{Path(config).parent.name[:12]}"
        self.forward_parameters = set(inspect.signature(model.forward).parameters)
        self.cache_name = "cache" if "cache" in self.forward_parameters else "past_key_values"
        # A recurrent layer may be able to continue only by one token at a time.
        layers = getattr(self.compute_cache((0,)), "layers", None)
        caches = transformers.cache_utils
        attention_types = (caches.DynamicLayer, caches.DynamicSlidingWindowLayer)
        self.can_share_prefix = layers is not None and all(
            type(layer) in attention_types for layer in layers
        )
        if "seed" in parameters:
            torch.manual_seed(parameters["seed"])

    def compute_cache(self, tokens: Tokens) -> Any:
        """Run a forward pass over `tokens`, and return the resulting cache."""
        input_ids = self.torch.tensor([tokens], device=self.model.device)
        with self.torch.inference_mode():
            return self.model.base_model(input_ids, use_cache=True).get(self.cache_name)

    def render_prompt(self, prompt: Prompt, **template_options: Any) -> str:
        """Return `prompt` in the model's chat template, up to the start of the reply."""
        messages = prompt.messages
        if not self.tokenizer.chat_template:
            return "".join(message["content"] + "\n\n" for message in messages)
        options = {"tokenize": False, "add_generation_prompt": True, **template_options}
        try:
            return str(self.tokenizer.apply_chat_template(messages, **options))
        except jinja2.TemplateError as error:
            if not prompt.system:
                raise UsageError(f"the model's chat template rejects the prompt: {error}") from None
        # Some templates have no system role.
        return self.render_prompt(_inline_system_message(prompt), **template_options)

    def encode(self, texts: list[str]) -> list[Tokens]:
        # A chat template writes the special tokens itself.
        add_special_tokens = not self.tokenizer.chat_template
        encoded = self.tokenizer(texts, add_special_tokens=add_special_tokens, verbose=False)
        return [tuple(ids) for ids in encoded["input_ids"]]

    def build_too_long_reply(self, token_count: int) -> Reply:
        text = f"the prompt has {token_count:,} tokens, and the model takes {self.context_window:,}"
        return Reply(text, failure="too_long")


def _inline_system_message(prompt: Prompt) -> Prompt:
    """Return `prompt` with its system message prepended to the first user message."""
    prefix = f"{prompt.system}\n\n"
    without_system = replace(prompt, instructions="", shape="")
    if not prompt.shots:
        return replace(without_system, text=prefix + prompt.text)
    (text, reply), *other_shots = prompt.shots
    return replace(without_system, shots=[(prefix + text, reply), *other_shots])


def _select_device(torch: Any) -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
