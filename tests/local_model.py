"""Run a real model with `--model hf:`, and compare its choices and its speed with lm-eval's.

    BENCHRUN_REFERENCE_DATA=DIRECTORY tox -e local-model

It prints the measurements for "What was tried" in docs/running.md. BENCHRUN_LOCAL_CASES=5 makes a
short trial, whose times are not compared.
"""

import json
import os
import time
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

import benchrun
from helpers import declare_benchmark, make_gold, read_jsonl, write_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRIAL_CASE_COUNT = int(os.environ.get("BENCHRUN_LOCAL_CASES", "0")) or None
RECORDER = """
import benchrun, json
def record(messages, choices):
    text = json.dumps({"messages": messages, "keys": list(choices)})
    return benchrun.Reply(text, choice=next(iter(choices)))
"""


@pytest.fixture(scope="module")
def tokenizer():
    transformers.AutoModelForCausalLM.from_pretrained(MODEL)  # so that no download is timed
    return transformers.AutoTokenizer.from_pretrained(MODEL)


def read_replies(directory):
    events = read_jsonl(Path(directory, "log.jsonl"))
    return {(event["case"], event["part"]): event["reply"] for event in events}


def record_prompts(plugin, cases, **arguments):
    """Return each request's messages and keys, as the provider `python` receives them."""
    write_file("recorder.py", RECORDER)
    benchrun.run(plugin, cases, "python:recorder:record", "recorded", **arguments)
    return {key: json.loads(reply["text"]) for key, reply in read_replies("recorded").items()}


def compute_lm_eval_probabilities(prompts, tokenizer, field):
    """Return the probability of each key after `{"FIELD": "`, and the elapsed seconds."""
    started = time.perf_counter()
    model = HFLM(MODEL, device="cpu", dtype="float32", batch_size=1)
    requests = []
    for prompt in prompts.values():
        context = tokenizer.apply_chat_template(
            prompt["messages"], tokenize=False, add_generation_prompt=True
        )
        context += f'{{"{field}": "'
        requests += [Instance("loglikelihood", {}, (context, key), 0) for key in prompt["keys"]]
    scores = (score for score, _ in model.loglikelihood(requests, disable_tqdm=True))
    probabilities = {}
    for name, prompt in prompts.items():
        weights = np.exp([next(scores) for _ in prompt["keys"]])
        probabilities[name] = dict(zip(prompt["keys"], weights / weights.sum(), strict=True))
    return probabilities, time.perf_counter() - started


def run_and_compare(plugin, cases, tokenizer, field, **arguments):
    """Run both on the same prompts, and return the report and the seconds that each took."""
    started = time.perf_counter()
    report = benchrun.run(plugin, cases, f"hf:{MODEL}", "out", **arguments)
    seconds = time.perf_counter() - started
    replies = read_replies("out")
    prompts = record_prompts(plugin, cases, **arguments)
    expected, lm_eval_seconds = compute_lm_eval_probabilities(prompts, tokenizer, field)
    match_count = sum(
        replies[name]["choice"] == max(probabilities, key=probabilities.get)
        for name, probabilities in expected.items()
    )
    max_difference = max(
        abs(replies[name]["probabilities"][key] - probability)
        for name, probabilities in expected.items()
        for key, probability in probabilities.items()
    )
    print(f"\n{report.benchmark.name}: {match_count} of {len(replies)} choices equal lm-eval's.")
    print(f"Their probabilities differ by at most {max_difference:.1e}.")
    assert match_count == len(replies) == len(expected)
    assert max_difference < 1e-3
    return report, seconds, lm_eval_seconds


def test_medbench_choices_match_lm_eval(tokenizer):
    """lm-eval gets only a sample of the cases, to save time. The whole run then resumes it."""
    cases = benchrun.example("medbench", "example").gold
    run_and_compare("medbench", cases, tokenizer, "answer", sample=1 if TRIAL_CASE_COUNT else 4)
    sample_size = 2 if TRIAL_CASE_COUNT else None
    report = benchrun.run("medbench", cases, f"hf:{MODEL}", "out", sample=sample_size)
    print(report)
    assert report.details["departures"] == []
    assert report.metrics["calibration_error"].value > 0


def test_mmlu_pro_choices_and_speed_match_lm_eval(tokenizer, reference_data):
    directory = Path(reference_data, "mmlu-pro")
    cases = directory / "llama-2-7b.zip"
    sample_size = TRIAL_CASE_COUNT or 200
    report, seconds, lm_eval_seconds = run_and_compare(
        directory, cases, tokenizer, "generated_text", sample=sample_size
    )
    ratio = seconds / lm_eval_seconds
    print(f"{report}\nbenchrun took {seconds:.0f} s, lm-eval {lm_eval_seconds:.0f} s: {ratio:.2f}")
    assert report.counts.scored == sample_size
    if not TRIAL_CASE_COUNT:
        assert seconds <= lm_eval_seconds


@pytest.fixture
def tiny_model(tokenizer, request):
    """Save a model with random weights and a context window of 128 tokens, in `tiny/`."""
    torch.manual_seed(0)
    model_type = getattr(request, "param", "llama")
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        max_position_embeddings=128,
        initializer_range=0.5,
        hidden_size=16,
        intermediate_size=16,
        num_attention_heads=2,
        num_key_value_heads=2,
        sliding_window=16 if model_type == "mistral" else None,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    return model


@pytest.mark.parametrize("tiny_model", ["llama", "gpt2", "mistral", "mamba"], indirect=True)
def test_multi_token_keys_match_unbatched_log_likelihood(tiny_model, tokenizer):
    benchmark = declare_benchmark(labels=["1", "10", "see a doctor"])
    cases = make_gold("1", "10", text=["short", "a somewhat longer text"])
    benchrun.run(benchmark, cases, "hf:tiny", "out")
    for name, prompt in record_prompts(benchmark, cases).items():
        context = tokenizer.apply_chat_template(
            prompt["messages"], tokenize=False, add_generation_prompt=True
        )
        scores = []
        for key in prompt["keys"]:  # one forward pass for each complete reply
            tokens = torch.tensor([tokenizer.encode(f'{context}{{"answer": "{key}"}}')])
            scores.append(-tiny_model(tokens, labels=tokens).loss.item() * (tokens.shape[1] - 1))
        expected = torch.tensor(scores, dtype=torch.float64).log_softmax(0).tolist()
        actual = np.log(list(read_replies("out")[name]["probabilities"].values()))
        assert actual == pytest.approx(expected, abs=1e-2)


@pytest.mark.usefixtures("tiny_model")
@pytest.mark.parametrize("keys", [{"labels": ["a", "b"]}, {}], ids=["scored", "generated"])
def test_prompt_over_context_window_is_too_long(keys):
    cases = make_gold("a", "a", text=["short", "word " * 200])
    report = benchrun.run(declare_benchmark(**keys), cases, "hf:tiny", "out")
    assert report.meta["too_long"] == "1"
    assert "the model takes 128" in read_replies("out")["c2", 0]["text"]


@pytest.mark.usefixtures("tiny_model")
def test_resume_rejects_modified_model_files():
    benchrun.run(declare_benchmark(labels=["a", "b"]), make_gold("a"), "hf:tiny", "out")
    os.utime("tiny/model.safetensors", (0, 0))
    with pytest.raises(benchrun.UsageError, match="tiny has changed"):
        benchrun.run(declare_benchmark(labels=["a", "b"]), make_gold("a"), "hf:tiny", "out")


def test_batched_generation_matches_unbatched(tokenizer):
    texts = ["Say only: yes", "What is the capital of France? Answer in one word.", "Tell a story."]
    template = write_file("prompt.txt", "{{ text }}")
    cases = make_gold(*"abc", text=texts)
    benchrun.run(declare_benchmark(), cases, f"hf:{MODEL}", "out", prompt=template, max_tokens=12)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    for number, text in enumerate(texts, 1):
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": text}],
            add_generation_prompt=True,
            return_tensors="pt",
            return_dict=True,
        )
        generated = model.generate(**inputs, max_new_tokens=12, do_sample=False)
        generated = generated[0, inputs["input_ids"].shape[1] :].tolist()
        reply = read_replies("out")[f"c{number}", 0]
        assert reply["text"] == tokenizer.decode(generated, skip_special_tokens=True)
        assert ("failure" in reply) == (generated[-1] != tokenizer.eos_token_id)
