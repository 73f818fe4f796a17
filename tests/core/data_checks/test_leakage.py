"""The built-in `leakage.*` checks."""

import gzip
import random
import shutil
from pathlib import Path

import pytest

import benchrun
from benchrun.data_checks.leakage import external
from helpers import get_finding, make_gold, to_jsonl, write_file
from release_helpers import write_release

CARD = "my new card has still not arrived in the post after two whole weeks of waiting"


def select_leaks(result, check):
    return [
        finding
        for finding in result.findings
        if finding.check == f"leakage.{check}" and finding.severity != "skipped"
    ]


def make_sentences(count, seed):
    rng = random.Random(seed)
    return [" ".join(f"w{rng.randrange(5000)}" for _ in range(10)) for _ in range(count)]


def test_exact_leak_lists_matches_and_conflict():
    write_release(make_gold(*"aaba", text=["x", "x", "x", "y"]), ["z", "x"])
    leak = get_finding(benchrun.check().findings, "leakage.exact")
    assert (leak.split, leak.case, leak.line, leak.conflict) == ("test", "test2", 2, True)
    assert [(match.case, match.line) for match in leak.matches] == [("c1", 1), ("c2", 2), ("c3", 3)]
    write_release(["x", "x"], ["x"])
    assert not get_finding(benchrun.check().findings, "leakage.exact").conflict


@pytest.mark.parametrize(
    ("train_text", "test_text", "is_leak"),
    [
        ("Chest pain", " chest\n PAIN", True),
        ("café", "cafe\u0301", True),
        ("it's ａ pain", "it\u2019s a pain", True),  # noqa: RUF001
        ("a **bad** pain & cough", "<p>a <b>bad</b> pain &amp; cough</p>", True),
        ("dose -3", "dose 3", False),
        ("dose 1.5", "dose 15", False),
        ("10²", "102", False),
        ("2*3*4", "234", False),
        ("a<b and b>c", "ac", False),
    ],
)
def test_normalized_leak_ignores_only_formatting(train_text, test_text, is_leak):
    write_release([train_text], [test_text])
    result = benchrun.check()
    assert (len(select_leaks(result, "normalised")), select_leaks(result, "exact"), result.ok) == (
        is_leak,
        [],
        not is_leak,
    )


def test_exact_leak_ignores_id_fields():
    cases = [
        make_gold("a", text=[[{"key": key, "say": "hi"}]], patient=[key], id=[key]) for key in "12"
    ]
    write_release(
        *cases, {"group": "patient", "visible": ["patient", "text"], "incidental": ["text.key"]}
    )
    assert len(select_leaks(benchrun.check(), "exact")) == 1


def test_long_match_list_is_not_repeated():
    write_release(["same"] * 2000, ["same"] * 2000)
    leaks = select_leaks(benchrun.check(), "exact")
    assert [len(leaks), len(leaks[0].matches), len(leaks[-1].matches)] == [2000, 2000, 5]
    assert "all are listed for case test1" in leaks[-1].message


@pytest.mark.parametrize("size", [4, 300])
def test_near_duplicate_is_note_and_boilerplate_is_ignored(size):
    rules = " ".join(f"rule{index}" for index in range(120))
    train = [CARD, *make_sentences(size, 1)]
    test = [CARD.replace("waiting", "delay"), *make_sentences(size, 2)]
    write_release([f"{rules} {text}" for text in train], [f"{rules} {text}" for text in test])
    result = benchrun.check()
    (leak,) = select_leaks(result, "similar")
    # 16 words and 15 pairs each, of which 15 and 14 are shared: 29 / 33.
    assert (leak.case, leak.matches[0].case, result.ok) == ("test1", "train1", True)
    assert "(0.88)" in leak.message


@pytest.mark.model
def test_embeddings_detect_paraphrase():
    pytest.importorskip("onnxruntime")
    train = ["How can I reset my password?", "What does a transfer abroad cost?"]
    write_release(
        train, ["I forgot my login password, what are the steps to change it?", "Is it raining?"]
    )
    assert select_leaks(benchrun.check(), "similar") == []
    (leak,) = select_leaks(benchrun.check(embeddings="Xenova/all-MiniLM-L6-v2"), "similar")
    assert (leak.case, leak.matches[0].case) == ("test1", "train1")


def test_embeddings_directory_without_model_is_error(cli):
    pytest.importorskip("onnxruntime")
    write_release(["a"], ["b"])
    assert "needs tokenizer.json" in cli("check --embeddings .").err


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("c/web.txt", "news\nSo. " + CARD.upper().replace(" THE ", ",\nTHE "), 2),
        ("c/d/web.jsonl", to_jsonl([{"t": "x"}, {"t": CARD.replace(" ", "\n")}]), 2),
        ("c/web.gz", gzip.compress(CARD.encode(), mtime=0), 1),
    ],
)
def test_external_corpus_match_has_location(monkeypatch, name, content, line):
    monkeypatch.setattr(external, "_SHARD_CHARACTERS", 10)
    write_release(make_sentences(2, 1), ["too short", CARD])
    write_file(name, content)
    result = benchrun.check(corpus="c")
    (hit,) = select_leaks(result, "external")
    assert (hit.case, result.ok) == ("test2", True)
    assert f"100% of its wording is in the corpus, from {Path(name)}:{line}" in hit.message
    assert "1 case too short" in result.leakage.not_checked["short inputs"]


def test_binary_corpus_file_is_error(cli):
    write_release(["a"], ["b"])
    assert "binary file" in cli("check --corpus", write_file("c.bin", b"\x7fELF\x02\x01\x00")).err


def test_skipped_leakage_check_reports_reason():
    write_release(["a"], ["b"], {"visible": []})
    result = benchrun.check()
    assert result.checks["leakage.exact"] == "skipped"
    assert "no case has a visible input" in result.render("markdown")


def test_banking77_known_leaks_are_found_and_waivable(reference_data, cli):
    shutil.copytree(reference_data / "banking77", "b", copy_function=shutil.copyfile)
    result = benchrun.check("b")
    rows = ["555", "977", "978", "1433", "1475", "2150", "3071"]
    assert (
        [finding.case for finding in select_leaks(result, "normalised")],
        select_leaks(result, "exact"),
    ) == (rows, [])
    assert not result.ok
    waivers = (
        f"- {{check: leakage.normalised, case: {row}, reason: Published.}}\n" for row in rows
    )
    write_file(
        "b/release.yaml", Path("b/release.yaml").read_text() + "waivers:\n" + "".join(waivers)
    )
    assert cli("check b").code == 0
