"""An embedding model's pooling, maximum length and threshold, tested with a mock model."""

import json
import sys
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import tokenizers

import benchrun
from helpers import write_file
from release_helpers import write_release

EMBEDDING_SIZE = 4096


@pytest.fixture
def write_model(monkeypatch):
    """Return a factory of mock models with a one-hot vector per word, plus a `shared` component."""

    def encode(text):
        return SimpleNamespace(
            ids=[1 + zlib.crc32(word.encode()) % (EMBEDDING_SIZE - 1) for word in text.split()]
        )

    def write(pooling=None, max_length=None, shared=0.0):
        def run(_, feed):
            vectors = (feed["input_ids"][..., None] == np.arange(EMBEDDING_SIZE)).astype(np.float32)
            vectors[..., 0] = shared
            return [vectors]

        session = SimpleNamespace(get_inputs=lambda: [SimpleNamespace(name="input_ids")], run=run)
        runtime = SimpleNamespace(InferenceSession=lambda *_, **__: session)
        monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
        tokenizer = SimpleNamespace(from_str=lambda _: SimpleNamespace(encode=encode))
        monkeypatch.setattr(tokenizers, "Tokenizer", tokenizer)
        write_file("model/tokenizer.json", "{}")
        if pooling:
            write_file("model/1_Pooling/config.json", json.dumps(pooling))
        if max_length:
            write_file(
                "model/sentence_bert_config.json", json.dumps({"max_seq_length": max_length})
            )
        return "model"

    return write


def find_similar_cases(model):
    """Return the ids that `leakage.similar` reports, and the description of its method."""
    result = benchrun.check(embeddings=model)
    cases = [finding.case for finding in result.findings if finding.check == "leakage.similar"]
    return cases, result.leakage.checked["leakage.similar"]


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, ["test1"]),
        ({"pooling_mode": "cls"}, ["test1"]),
        ({"pooling_mode_lasttoken": True}, ["test2"]),
        ({"pooling_mode_mean_tokens": True}, ["test3"]),
        (None, ["test3"]),
    ],
    ids=["first token", "first token, by name", "last token", "mean", "not stated"],
)
def test_pooling_mode_is_read_from_model_config(write_model, pooling, expected):
    write_release(["red green blue"], ["red cat dog", "owl blue", "blue red green"])
    cases, method = find_similar_cases(write_model(pooling))
    assert cases == expected
    assert ("or pooling" in method) == (pooling is None)


@pytest.mark.parametrize(("max_length", "expected"), [(3, ["test1"]), (None, [])])
def test_max_seq_length_is_read_from_model_config(write_model, max_length, expected):
    write_release(["one two red green blue end"], ["one two cat dog owl end"])
    cases, _ = find_similar_cases(write_model(max_length=max_length))
    assert cases == expected


def test_threshold_is_calibrated_per_model(write_model):
    write_release(["red green blue"], ["ant bee cat dog eel fox gnu hen", "blue red green"])
    # The mean of 7.5 words has a squared length of 1 / 7.5, so unrelated sentences have a cosine
    # of 1 / (1 + 1 / 7.5) = 0.88, and the threshold is 0.8 + 0.8 * 0.2. The first test case has a
    # cosine of 1 / sqrt((1 + 1/3) * (1 + 1/8)) = 0.82, which a fixed 0.8 would report.
    cases, method = find_similar_cases(write_model(shared=1.0))
    assert cases == ["test2"]
    assert "a cosine of 0.96 or more" in method


def test_unknown_pooling_mode_is_rejected(write_model):
    write_release(["a"], ["b"])
    with pytest.raises(benchrun.UsageError, match=r"cls\+max"):
        find_similar_cases(
            write_model({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True})
        )


def test_missing_onnxruntime_error_names_supported_python(monkeypatch):
    write_release(["a"], ["b"])
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(benchrun.UsageError, match=r"onnxruntime.*3\.15.*3\.14"):
        benchrun.check(embeddings="model")
