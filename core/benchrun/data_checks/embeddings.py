"""Finds semantically similar inputs, with a sentence-embedding model in ONNX format."""

import json
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchrun.data_checks.tokenization import Indices, TokenizedInputs
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, format_unknown_name
from benchrun.extras import import_optional
from benchrun.output.progress import track_progress

_Vectors = NDArray[np.float32]

_RELATIVE_THRESHOLD = 0.8
"""The threshold, as a fraction of the range from the cosine of unrelated texts to 1."""
_DEFAULT_MAX_TOKENS = 256
_MAX_NEIGHBORS = 5
_MAX_BATCH_TEXTS = 32
_MAX_BATCH_TOKENS = 32 * 512
_PACKAGES = "onnxruntime tokenizers huggingface_hub"
_CALIBRATION_TEXTS = (
    "the ferry leaves the harbour at noon",
    "how do i sort a list of integers?",
    "bake the dough until its crust is brown",
    "the patient reports a pain in her left knee",
    "which planet has the most moons?",
    "the court dismissed the appeal with costs",
    "he tuned the violin before the concert",
    "interest is paid at the end of each quarter",
)
"""Unrelated texts, whose cosines give a model's baseline similarity."""
# Each takes one text's token vectors. The keys are those of sentence-transformers.
_POOLINGS: dict[str, Callable[[_Vectors], Any]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.mean(axis=0),  # the same once scaled to length 1
    "weightedmean": lambda tokens: np.arange(1, len(tokens) + 1) @ tokens,
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}


class Embedder:
    """A sentence-embedding model, from a directory or a repository on the Hugging Face hub."""

    def __init__(self, model: str) -> None:
        runtime = _import_onnxruntime()
        tokenizers = _import_library("tokenizers")
        hub = None if Path(model).is_dir() else _import_library("huggingface_hub")
        not_found_error = (
            _import_library("huggingface_hub.utils").EntryNotFoundError
            if hub
            else FileNotFoundError
        )

        def fetch_file(name: str) -> Path:
            return Path(hub.hf_hub_download(model, name)) if hub else Path(model, name)

        def read_optional_settings(name: str) -> Data:
            try:
                return dict(json.loads(fetch_file(name).read_bytes()))
            except not_found_error:
                return {}

        try:
            settings = json.loads(fetch_file("tokenizer.json").read_bytes())
            # `_tokenize` truncates and `_embed` pads, regardless of the tokenizer's settings.
            settings |= {"padding": None, "truncation": None}
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(settings))
            self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
            self._session = runtime.InferenceSession(
                str(fetch_file("onnx/model.onnx")), providers=["CPUExecutionProvider"]
            )
            pooling = _parse_pooling_mode(read_optional_settings("1_Pooling/config.json"))
            max_length = read_optional_settings("sentence_bert_config.json").get("max_seq_length")
            self._max_tokens = int(max_length or _DEFAULT_MAX_TOKENS)
        except Exception as error:  # three libraries, whose errors share no narrower base
            raise UsageError(
                f"cannot load {model}, which needs tokenizer.json and onnx/model.onnx: "
                + " ".join(str(error).split())
            ) from error
        if pooling and pooling not in _POOLINGS:
            raise UsageError(
                f"cannot use {model}: {format_unknown_name('pooling', pooling, [*_POOLINGS])}"
            )
        self._pool = _POOLINGS[pooling or "mean"]
        self.threshold = self._calibrate_threshold()
        self.method = (
            f"a cosine of {self.threshold:g} or more between embeddings of the first "
            f"{self._max_tokens} tokens, with {pooling or 'mean'} pooling, by {model}"
        )
        declared = {"length": max_length, "pooling": pooling}
        if defaulted := [name for name, value in declared.items() if not value]:
            self.method += f", whose files give no {' or '.join(defaulted)}"

    def find_similar_pairs(
        self, words: TokenizedInputs, ranks: Indices
    ) -> Iterator[tuple[int, int, float]]:
        """Yield the index of an input, the index of a similar earlier input, and their cosine."""
        vectors = self._embed(words.to_texts())
        for later in np.flatnonzero(ranks > ranks.min()).tolist():
            cosines = vectors[: np.searchsorted(ranks, ranks[later])] @ vectors[later]
            neighbors = np.flatnonzero(cosines >= self.threshold)
            closest_first = neighbors[np.argsort(-cosines[neighbors], kind="stable")]
            for earlier in closest_first[:_MAX_NEIGHBORS].tolist():
                yield later, earlier, float(cosines[earlier])

    def _calibrate_threshold(self) -> float:
        """Return the model's threshold. Unrelated texts score 0 in some models, and 0.7 in E5."""
        vectors = self._embed(list(_CALIBRATION_TEXTS))
        median_cosine = np.median((vectors @ vectors.T)[np.triu_indices(len(vectors), 1)])
        # Rounding down to a tenth gives the same threshold on every processor.
        baseline = min(max(math.floor(10 * median_cosine) / 10, 0), 0.9)
        return round(baseline + _RELATIVE_THRESHOLD * (1 - baseline), 2)

    def _embed(self, texts: list[str]) -> _Vectors:
        """Return each text's pooled token vectors with unit norm, or zeros for an empty text."""
        order = np.argsort([len(text) for text in texts], kind="stable")  # minimizes padding
        input_names = [model_input.name for model_input in self._session.get_inputs()]
        batch_size = min(_MAX_BATCH_TEXTS, _MAX_BATCH_TOKENS // self._max_tokens) or 1
        batches = []
        starts = range(0, len(order), batch_size)
        for start in track_progress(starts, "Embedding", len(starts)):
            # A tokenizer that adds no special tokens gives an empty text none to pool.
            rows = [
                self._tokenize(texts[index]) or [0] for index in order[start : start + batch_size]
            ]
            lengths = np.array([len(row) for row in rows])
            mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
            ids = np.zeros_like(mask)
            ids[mask == 1] = np.concatenate(rows)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
            tokens = self._session.run(None, {name: feed[name] for name in input_names})[0]
            batches.append(
                np.stack([self._pool(tokens[index, :end]) for index, end in enumerate(lengths)])
            )
        vectors = np.concatenate(batches)[np.argsort(order)]
        vectors *= np.array([bool(text) for text in texts])[:, None]
        norms = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return np.asarray(vectors / norms, np.float32)

    def _tokenize(self, text: str) -> list[int]:
        """Return the token ids of `text`. Truncation keeps the end-of-text token."""
        ids = list(self._tokenizer.encode(text[: 20 * self._max_tokens]).ids)
        return ids[:-1][: self._max_tokens - 1] + ids[-1:]


def _parse_pooling_mode(settings: Data) -> str:
    """Return the pooling mode in either format of `settings`, or an empty string."""
    if settings.get("pooling_mode"):
        return str(settings["pooling_mode"])

    modes: list[str] = []
    for key, is_enabled in settings.items():
        match = re.fullmatch(r"pooling_mode_(.+?)(_tokens?)?", key)
        if match and is_enabled:
            modes.append(match[1])
    return "+".join(modes)


def _import_library(module: str) -> Any:
    return import_optional(module, "embeddings", "--embeddings", _PACKAGES)


def _import_onnxruntime() -> Any:
    try:
        return _import_library("onnxruntime")
    except UsageError as error:
        hint = "onnxruntime has no build for Python 3.15, so use Python 3.14"
        raise UsageError(f"{error.message} ({hint})") from error
