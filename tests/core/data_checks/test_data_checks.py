"""The built-in `data.*` checks, and the normalization that they share with leakage checks."""

import json
import random
from pathlib import Path

import pytest

import benchrun
from benchrun.data_checks.normalization import normalize_string
from helpers import ACCURACY, declare_benchmark, get_finding, make_gold, to_flat_csv, write_file
from release_helpers import write_release

CHOICES = {"visible": ["text", "options"], "choices": "options"}
PLANETS = ["Mars", "Venus", "Earth"]


def check_cases(cases, benchmark=None, **keys):
    """Return the result of `check` on a release whose only split is `cases`."""
    declare_benchmark(**benchmark or {})
    splits = {"test": write_file("test.jsonl", cases)}
    settings = {"plugin": "benchmark.yaml", "version": "1", "splits": splits}
    write_file("release.yaml", json.dumps(settings | keys))
    return benchrun.check()


def select_data_findings(result, check=""):
    return [finding for finding in result.findings if finding.check.startswith(f"data.{check}")]


def summarize_findings(result):
    return sorted(
        (finding.check.removeprefix("data."), finding.case)
        for finding in select_data_findings(result)
    )


def get_marked_texts(evidence):
    return [evidence.text[start:end] for start, end in evidence.marks]


def make_quiz(count, seed=0):
    """Return questions with four options and a random correct answer."""
    rng = random.Random(seed)
    options = [[str(index) for index in rng.sample(range(2000), 4)] for _ in range(count)]
    return make_gold(*rng.choices("ABCD", k=count), options=options)


def test_duplicate_evidence_marks_difference():
    result = check_cases(make_gold(*"aba", text=["Is it red?", "other", "Is it RED?"]))
    (finding,) = select_data_findings(result)
    assert (finding.check, finding.severity) == ("data.duplicate", "warning")
    assert (finding.split, finding.case, finding.path, finding.line) == (
        "test",
        "c3",
        "test.jsonl",
        3,
    )
    assert [(match.case, match.line) for match in finding.matches] == [("c1", 1)]
    assert [get_marked_texts(side) for side in finding.evidence] == [["RED"], ["red"]]
    assert finding.message.endswith(finding.remedy)
    assert "test case c3: Is it [[RED]]?" in result.render()


def test_conflict_evidence_has_both_answers():
    result = check_cases(make_gold(*"abb", text=["same"] * 3))
    assert summarize_findings(result) == [("conflict", "c2"), ("duplicate", "c3")]
    saved = get_finding(result.findings, "data.conflict")
    assert [side.answer for side in saved.evidence] == ["b", "a"]
    headline = benchrun.check(strict=True).render().splitlines()[-1]
    assert "strict run: the same input has different answers (data.conflict, 1 finding)" in headline


@pytest.mark.parametrize(("answer", "check"), [("no", "data.conflict"), ("yes", "data.duplicate")])
def test_case_sensitive_symbol_downgrades_to_note(answer, check):
    result = check_cases(make_gold("yes", answer, text=["Is CO toxic?", "Is Co toxic?"]))
    assert [(finding.check, finding.severity) for finding in select_data_findings(result)] == [
        (check, "note")
    ]


@pytest.mark.parametrize(
    ("answers", "options", "check"),
    [
        ("AC", PLANETS, "duplicate"),
        ("AA", PLANETS, "conflict"),
        ("AB", ["CO", "Co"], "duplicate"),
        ("AA", ["CO", "Co"], "conflict"),
        ("CC", ["Mars", "Venus", "both A and B"], "duplicate"),
    ],
)
def test_duplicate_detection_ignores_option_order(answers, options, check):
    cases = make_gold(*answers, text=["Which?"] * 2, options=[options, options[::-1]])
    assert summarize_findings(check_cases(cases, CHOICES)) == [(check, "c2")]


@pytest.mark.parametrize(
    ("cases", "benchmark"),
    [
        (make_gold(*"ab", text=["", " "]), {}),
        (make_gold(*"ab", text=[["x", "y"], ["y", "x"]]), {}),
        (
            make_gold(*"ab", text=["Who?"] * 2, passage=["One story", "Another"]),
            {"visible": ["passage", "text"], "group": "passage"},
        ),
        (make_gold(*"AB", options=[["CO", "Co"], ["-1", "1", "+1"]]), CHOICES),
        (
            make_gold(*"CD", options=[["x", "y", "both A and B"], ["a b", "a  b", "*a*", "a"]]),
            CHOICES,
        ),
        (make_gold(*"AAAAA", options=[["the longest one", "no"]] * 5), CHOICES),
        (
            make_gold("A", "B", "A", "2", "venus", "(C)", "A", "A,C", "A", options=[PLANETS] * 9),
            CHOICES,
        ),
        (make_gold(0, 1, 2, options=[PLANETS] * 3), CHOICES),
        (make_gold(1, 2, 3, options=[PLANETS] * 3), CHOICES),
        (make_gold(*"ab", options=[{"debug": "on"}] * 2), {"visible": ["text", "options"]}),
        (
            make_gold(*"AB", A=["x", "x"], B=["y", "y"], C=["z", ""]),
            {"visible": ["text", *"ABC"], "choices": [*"ABC"]},
        ),
        (make_gold(*"aabb", topic=[*"xxyy"]), {"visible": ["text", "topic"]}),
        (
            make_gold(*map(str, range(40)), text=[f"It has {index} legs." for index in range(40)]),
            {},
        ),
        (make_gold(-1, 1, -1), {}),
        (make_gold(*"ab", text=["café, naïve, 北京 and São Paulo", "x\ty\r\nz"]), {}),
        (
            make_gold(
                *"ab", text=["2 +1 000 000 000 is 123-456-7890", "x @ y.T and ssh a@b.org:c"]
            ),
            {},
        ),
        (make_gold(*"ab", day=["2-Jan", "14-Mar"]), {}),
        (make_gold(*"abab", text=["[]", "{}", "[ ]", "[[]]"]), {}),
        (make_gold(*PLANETS * 2, options=[["A) Mars", "B) Venus", "C) Earth"]] * 6), CHOICES),
        (make_gold(0, 1, "0,2", 2, options=[PLANETS] * 4), CHOICES),
        (make_gold([False, True, False], [True, False, True], options=[PLANETS] * 2), CHOICES),
        (
            make_gold(*"abcde" * 4, text=[*"vwxyz"] * 4, style=sorted([*"1234"] * 5)),
            {"visible": ["text", "style"]},
        ),
    ],
    ids=[
        *("empty inputs", "ordered lists", "passages", "case and sign", "both, and spacing"),
        *("few cases", "mixed namings", "index from 0", "index from 1", "no choices", "padding"),
        *("few codes", "quoted answers", "signed labels", "accents", "sums", "dates"),
        *("brackets", "lettered texts", "several indices", "masks", "one question in many styles"),
    ],
)
def test_valid_data_has_no_false_positives(cases, benchmark):
    assert select_data_findings(check_cases(cases, benchmark)) == []


def test_random_quiz_has_no_findings():
    assert select_data_findings(check_cases(make_quiz(500), CHOICES)) == []


def test_invalid_options_and_answers_are_reported():
    options = [["x", "y", "x "], ["x", "", "y"], ["x"], PLANETS, PLANETS]
    result = check_cases(make_gold(*"AAADB", options=options), CHOICES)
    assert summarize_findings(result) == [
        ("answer", "c4"),
        *(("choices", f"c{index}") for index in (1, 2, 3)),
    ]
    assert get_marked_texts(select_data_findings(result, "choices")[0].evidence[0]) == ["x", "x "]


@pytest.mark.parametrize("answers", [(0, 1, 0, 3), ("Mars", "Earth", "Mars", 1)])
def test_answer_outside_file_naming_convention_is_reported(answers):
    assert summarize_findings(check_cases(make_gold(*answers, options=[PLANETS] * 4), CHOICES)) == [
        ("answer", "c4")
    ]


@pytest.mark.parametrize("placeholder", [-1, ""])
def test_withheld_answers_are_reported_once(placeholder):
    (finding,) = select_data_findings(
        check_cases(make_gold(*[placeholder] * 4, options=[PLANETS] * 4), CHOICES)
    )
    assert (finding.check, "looks withheld" in finding.message) == ("data.answer", True)


@pytest.mark.parametrize(
    ("relation", "hint"),
    [
        ("equals", lambda case: case["level"]),
        ("equals", lambda case: case["options"]["ABCD".index(case["level"])]),
        ("determines", lambda case: "ABCD".index(case["level"])),
        ("states", lambda case: f"For {case['id']}, the answer is ({case['level']})."),
    ],
    ids=["letter", "text", "index", "rationale"],
)
def test_answer_leakage_in_visible_field_is_reported(relation, hint):
    cases = [case | {"hint": hint(case)} for case in make_quiz(30)]
    (finding,) = select_data_findings(
        check_cases(cases, CHOICES | {"visible": ["text", "options", "hint"]})
    )
    assert f'"hint" {relation} "level" in 30 of 30' in finding.message
    assert select_data_findings(check_cases(cases, CHOICES)) == []


@pytest.mark.parametrize(
    ("change", "cue"),
    [
        (lambda text: " " + text, "starts with a space is right in 20 of 20"),
        (lambda text: "None of the above", 'says "none of the above" is right in 20 of 20'),
    ],
    ids=["space", "stock phrase"],
)
def test_surface_cue_in_subset_is_reported(change, cue):
    cases = make_quiz(200)
    for case in cases[:20]:
        right = "ABCD".index(case["level"])
        case["options"][right] = change(case["options"][right])
    (finding,) = [
        finding
        for finding in select_data_findings(check_cases(cases, CHOICES), "cue")
        if cue in finding.message
    ]
    assert "chance gives 25.0%" in finding.message
    assert (finding.severity, finding.case, len(finding.matches)) == ("note", "c1", 19)


def test_position_bias_is_reported():
    (finding,) = select_data_findings(
        check_cases([case | {"level": "C"} for case in make_quiz(20)], CHOICES)
    )
    assert "option number 3 is right in 20 of 20" in finding.message


@pytest.mark.parametrize(
    ("text", "check", "mark"),
    [
        ("a cafÃ© here", "text", "Ã©"),
        ("\x0crac{1}{2}", "text", "\x0c"),
        ("2-Jan", "text", "2-Jan"),
        ("ask jo.b@clinic.org.", "personal", "jo.b@clinic.org"),
        ("call (415) 555-2671 now", "personal", "(415) 555-2671"),
        ("call +44 20 7946 0958", "personal", "+44 20 7946 0958"),
        ("use AKIA" + "B" * 16, "personal", "AKIABB" + "*" * 14),
    ],
)
def test_corrupt_text_and_personal_data_are_marked(text, check, mark):
    (finding,) = select_data_findings(check_cases(make_gold(*"aba", text=["one", text, "three"])))
    assert (finding.check, finding.case, finding.severity) == (f"data.{check}", "c2", "note")
    assert get_marked_texts(finding.evidence[0]) == [mark]


def test_unseen_label_is_reported_only_for_classes():
    test = make_gold(*"aCcc", id=[*"wxyz"], text=[*"wxyz"])
    write_release(make_gold(*"aabb"), test[:1] + test[2:])
    (finding,) = select_data_findings(benchrun.check())
    assert (finding.check, finding.case, finding.matches[0].case) == ("data.unseen_label", "y", "z")
    write_release(make_gold("Paris", "Rome", "Oslo", "Bern"), test)  # free text has no classes
    assert select_data_findings(benchrun.check()) == []


def test_private_split_evidence_is_redacted():
    near = "zebra one two three four five six seven eight nine ten eleven twelve"
    train = make_gold("ant", "ant", text=["zebra", near])
    texts = ["zebra", "zebra", "zebra@zoo.org", near + " more"]
    test = make_gold("yak", "gnu", "yak", "yak", id=[*"wxyz"], text=texts)
    write_release(train, test, private=["test"])
    result = benchrun.check()
    checks = {"data.conflict", "data.personal", "data.unseen_label", "leakage.exact"}
    assert checks | {"leakage.similar"} <= {finding.check for finding in result.findings}
    for format in ("json", "terminal", "html", "markdown", "sarif"):
        assert not any(word in result.render(format) for word in ("zebra", "yak", "gnu"))
    write_release(train, test, private=["train"])  # the public copy would show the private text
    assert not any(
        finding.evidence
        for finding in benchrun.check().findings
        if finding.check.startswith("leakage")
    )


def test_restricted_gold_evidence_is_redacted():
    check_cases(make_gold("yak", "gnu", text=["zebra"] * 2))
    source = (
        "import benchrun\n"
        "@benchrun.hookimpl\n"
        "def benchrun_load(source):\n"
        "    yield benchrun.Finding(check='gold.restricted', severity='note', message='Mind.')\n"
        "    yield from benchrun.read_records(source)\n"
    )
    result = benchrun.check(plugin=write_file("loader.py", source))
    assert summarize_findings(result) == [("conflict", "c2")]
    assert not any(word in result.render("json") for word in ("zebra", "yak", "gnu"))


def test_finding_keys_depend_on_content_not_order():
    def get_keys(*rows):
        cases = [{"text": text, "level": level} for text, level in rows]
        return {finding.key for finding in select_data_findings(check_cases(cases, {"id": "$row"}))}

    first = get_keys("xa", "xb", "ya", "ya")
    assert len(first) == 2
    assert get_keys("za", "ya", "xb", "ya", "xa") == first
    assert len(get_keys("xa", "xb", "ya", "ya", "ya") - first) == 1
    assert len(get_keys("xa", "xc", "ya", "ya") - first) == 1


def test_group_leak_matches_int_and_float_ids():
    train = make_gold("a", who=["7"])
    test = make_gold("a", id=["t"], text=["other"], who=["7.0"])
    write_release(train, test, {"group": "who"})
    assert get_finding(benchrun.check().findings, "leakage.group").case == "t"


@pytest.mark.parametrize("as_csv", [False, True])
@pytest.mark.parametrize(
    ("train_fields", "test_fields"),
    [
        ({"more": ""}, {}),
        ({"more": 40}, {"more": "40.0"}),
        ({"more": ["x", 1]}, {"more": "['x', 1]"}),
    ],
    ids=["absent", "float", "list"],
)
def test_normalized_leak_ignores_file_format(train_fields, test_fields, as_csv):
    test = [make_gold("a")[0] | {"id": "t"} | test_fields]
    write_release([make_gold("a")[0] | train_fields], test, {"visible": ["text", "more"]})
    if as_csv:
        write_file("test.csv", to_flat_csv(test))
        write_file(
            "release.yaml", Path("release.yaml").read_text().replace("test.jsonl", "test.csv")
        )
    assert get_finding(benchrun.check().findings, "leakage.normalised").case == "t"


@pytest.mark.parametrize("benchmark", [CHOICES, {"visible": ["text", "options"]}])
def test_normalized_leak_ignores_option_order(benchmark):
    train = make_gold("A", options=[PLANETS])
    test = make_gold("C", id=["t"], options=[PLANETS[::-1]])
    write_release(train, test, benchmark)
    result = benchrun.check()
    leak = get_finding(result.findings, "leakage.normalised")
    assert (leak.conflict, [side.answer for side in leak.evidence]) == (
        False,
        ["C: Mars", "A: Mars"],
    )
    assert "leakage.normalised  train and test" in result.render()


def test_html_tag_regex_avoids_exponential_backtracking():
    attributes = " ".join(f'data-k{index}="v"' for index in range(200))
    assert normalize_string(f"<div {attributes}>x</div>") == "x"
    assert normalize_string(f"<div {attributes} hidden>x").endswith("hidden>x")


def test_set_invariant_messages_are_not_deduplicated():
    source = (
        "import benchrun\n"
        "@benchrun.invariant(scope='set')\n"
        "def each(cases):\n"
        "    yield from ('bad' for case in cases if case['level'] == 'b')\n"
        "    yield from ['odd', 'odd']\n"
        "@benchrun.hookimpl\n"
        "def benchrun_validate():\n"
        "    return [each]\n"
    )
    declare_benchmark(metrics={"accuracy": ACCURACY})
    findings = benchrun.validate(
        write_file("rules.py", source), write_file("g.jsonl", make_gold(*"bab"))
    ).findings
    locations = [(finding.case, finding.line) for finding in findings if finding.check == "each"]
    assert locations == [(None, None), (None, None), ("c1", 1), ("c3", 3)]


def get_positions(findings):
    """Return each finding's file stem, and the positions of its matches and its case."""
    return {
        (Path(finding.path).stem, *(match.position for match in finding.matches), finding.position)
        for finding in findings
    }


def test_bbh_known_defects_are_found(reference_data):
    result = benchrun.check(reference_data / "bbh")
    ruin_names = {("ruin_names", 100), ("ruin_names", 145)}
    assert get_positions(select_data_findings(result, "answer")) == ruin_names | {
        ("movie_recommendation", 164)
    }
    assert get_positions(select_data_findings(result, "choices")) == ruin_names | {
        ("penguins_in_a_table", 60),  # four options among fives
        ("ruin_names", 52),  # three options among fours
        ("snarks", 87),
        ("snarks", 89),
    }
    causal, sports = "causal_judgement", "sports_understanding"
    assert get_positions(select_data_findings(result, "conflict")) == {
        (causal, 33, 120),
        (causal, 37, 105),
    }
    swapped = ("snarks", 55, 103)  # the same two options, in the other order
    assert get_positions(select_data_findings(result, "duplicate")) == {
        (sports, 28, 156),
        (sports, 81, 228),
        swapped,
    }


@pytest.mark.slow
def test_mmlu_pro_known_defects_are_found(reference_data):
    directory = reference_data / "mmlu-pro"
    declared = (directory / "benchmark.yaml").read_text()
    plugin = write_file("b.yaml", declared.replace("options]", "options, answer_index]"))
    result = benchrun.check(directory, plugin=plugin)
    assert len(select_data_findings(result, "duplicate")) == 159
    assert not select_data_findings(benchrun.check(directory), "answer_fields")
    assert any(
        "starts with a space is right in 473 of 475" in finding.message
        for finding in select_data_findings(result)
    )
    assert '"answer_index"' in get_finding(result.findings, "data.answer_visible").message


@pytest.mark.slow
def test_clinc_conflicting_leaks_are_found(reference_data):
    leaks = [
        finding
        for finding in benchrun.check(reference_data / "clinc").findings
        if finding.severity == "error"
    ]
    assert {"600", "939"} <= {leak.case for leak in leaks if leak.conflict}


def test_gsm8k_is_clean(reference_data):
    directory = reference_data / "gsm8k"
    splits = {"test": write_file("test.jsonl", (directory / "test.jsonl").read_bytes())}
    settings = {
        "plugin": write_file("b.yaml", (directory / "benchmark.yaml").read_text()),
        "version": "1",
        "splits": splits,
    }
    result = benchrun.check(write_file("release.yaml", json.dumps(settings)))
    assert (result.cases, result.checks["data.duplicate"], select_data_findings(result)) == (
        1319,
        "passed",
        [],
    )
