"""The audit detects injected defects, and reports nothing for a correct benchmark."""

import json
from random import Random

import jsonschema
import pytest

import benchrun
from benchrun.auditing import sanity
from helpers import (
    ACCURACY,
    ROOT,
    declare_benchmark,
    declare_metric,
    get_finding,
    make_gold,
    write_file,
)

TWO_ANSWERS = """
    name: mine
    version: 1
    visible: [text]
    answers: {answer: {gold: level}, ward: {gold: ward}}
    metrics: {right: {}}
"""
CASES = make_gold(*"abbccaab", ward="xyxyyxxy")
BOTH_CORRECT = "(prediction.get('answer'), prediction.get('ward')) == (case['level'], case['ward'])"


def make_plugin_source(correct=BOTH_CORRECT, notes="[]", extra_source=""):
    hook = "@benchrun.hookimpl\ndef benchrun_score(case, prediction):\n"
    return f"{hook}    return benchrun.Score({{'right': {correct}}}, {notes})\n{extra_source}"


def get_messages(audit, check, severity="warning"):
    return [
        finding.message
        for finding in audit.findings
        if (finding.check, finding.severity) == (check, severity)
    ]


@pytest.fixture
def skip_repeat_check(monkeypatch):
    """Skip `audit.repeat`, which starts two subprocesses."""
    monkeypatch.setattr(sanity.SanityChecks, "check_repeat", lambda *_: ())


@pytest.mark.slow
def test_correct_benchmark_passes_with_deterministic_output(cli, install):
    install("mine", make_plugin_source(), TWO_ANSWERS)
    line = f"audit --plugin mine --gold {write_file('g.jsonl', CASES)} --output -"
    run = cli(line)
    result = json.loads(run.out)
    for check in ("oracle", "blank", "missing", "repeat", "blind", "scorer", "shortcut"):
        assert result["checks"][f"audit.{check}"] == "passed"
    # Two fields, three kinds of mutation, eight cases.
    assert result["caught"]["predictions"] == {"tried": 48, "noticed": 48, "share": 1}
    jsonschema.validate(result, json.loads((ROOT / "spec/audit.schema.json").read_text()))
    assert (run.code, cli(line).out) == (0, run.out)


@pytest.mark.usefixtures("skip_repeat_check")
class TestInjectedDefects:
    def test_scorer_ignoring_field_is_reported(self, install):
        source = make_plugin_source("prediction.get('answer') == case['level']")
        audit = benchrun.audit(install("mine", source, TWO_ANSWERS), CASES)
        assert {(trials.field, trials.noticed) for trials in audit.scorer} == {
            ("answer", 8),
            ("ward", 0),
        }
        assert "ward: another legal value was not penalized in 8 of 8" in str(audit)
        assert audit.ok
        assert not benchrun.audit("mine", CASES, strict=True).ok

    def test_scorer_ignoring_precision_is_reported(self, install):
        source = make_plugin_source("set(prediction.get('answer', ())) >= set(case['level'])")
        cases = make_gold(["a", "b"], ["c"], ["b", "d"], ward="xxx")
        audit = benchrun.audit(install("mine", source, TWO_ANSWERS), cases)
        assert [
            trials.damage
            for trials in audit.scorer
            if trials.field == "answer[]" and trials.survivor
        ] == ["added"]

    def test_mutant_beating_oracle_is_reported(self, install):
        audit = benchrun.audit(
            install("mine", make_plugin_source(f"0.5 if {BOTH_CORRECT} else 1"), TWO_ANSWERS), CASES
        )
        assert (audit.ok, audit.checks["audit.oracle"]) == (False, "failed")
        assert "right beats the reference" in str(audit)

    def test_scorer_crash_on_unknown_answer_is_reported(self, install):
        source = make_plugin_source("'abc'.index(prediction.get('answer', 'a')) >= 0")
        audit = benchrun.audit(install("mine", source, TWO_ANSWERS), CASES)
        assert any("ValueError" in message for message in get_messages(audit, "audit.scorer"))

    def test_blank_template_with_nonzero_score_is_reported(self, install):
        extra_source = (
            "@benchrun.hookimpl\ndef benchrun_template(): return {'answer': 'a', 'ward': 'x'}"
        )
        audit = benchrun.audit(
            install("mine", make_plugin_source(extra_source=extra_source), TWO_ANSWERS), CASES
        )
        assert "right 0.375" in get_finding(audit.findings, "audit.blank").message  # c1, c6 and c7

    @pytest.mark.parametrize(
        "view", ["{'text': case['text'], 'hint': case['level']}", "{'n': len(case['level'])}"]
    )
    def test_leaking_blind_hook_is_reported(self, cli, install, view):
        extra_source = f"@benchrun.hookimpl\ndef benchrun_blind(case): return {view}"
        install("mine", make_plugin_source(extra_source=extra_source), TWO_ANSWERS)
        run = cli(f"audit --plugin mine --gold {write_file('g.jsonl', CASES)}")
        assert run.code == 1
        assert 'g.jsonl:1: case c1: what a model sees depends on the hidden "level"' in run.out

    @pytest.mark.parametrize(
        "make_case",
        [
            lambda options: {"options": options, "level": options[0]},
            lambda options: {"options": options, "level": 0},
            lambda options: {"options": options, "level": "A"},
            lambda options: {"options": options, "level": "a"},
            lambda options: {"options": dict(zip("wxyz", options, strict=True)), "level": "w"},
            lambda options: {
                "options": [{"key": option} for option in options],
                "level": options[0],
            },
            lambda options: (
                dict(zip(("opa", "opb", "opc", "opd"), options, strict=True)) | {"level": "A"}
            ),
        ],
        ids=["text", "index", "letter", "small letter", "key", "objects", "columns"],
    )
    def test_position_shortcut_is_reported(self, make_case):
        cases = [{"id": n} | make_case([f"{word}{n}" for word in "pqrs"]) for n in range(20)]
        visible = [field for field in cases[0] if field != "level"]
        audit = benchrun.audit(declare_benchmark(visible=visible), cases)
        (position_shortcut,) = [
            shortcut for shortcut in audit.shortcuts if shortcut.kind == "position"
        ]
        assert (position_shortcut.accuracy, position_shortcut.chance) == (1, 0.25)
        assert "level: option 1 of op" in " ".join(get_messages(audit, "audit.shortcut"))

    def test_length_id_and_majority_shortcuts_are_reported(self):
        random = Random(1)

        def get_shortcut_warnings(make_fields):
            cases = []
            for n in range(200):
                correct = random.randrange(4)
                options = [f"{word}{n}" for word in "pqrs"]
                cases.append(
                    {"id": n, "options": options, "level": correct}
                    | make_fields(n, correct, options)
                )
            audit = benchrun.audit(declare_benchmark(visible=["options"]), cases, trials=1)
            return " ".join(get_messages(audit, "audit.shortcut"))

        assert get_shortcut_warnings(lambda *_: {}) == ""
        longer = get_shortcut_warnings(
            lambda n, r, o: {"options": [t + "!" * (t is o[r]) for t in o]}
        )
        assert longer.startswith("level: the longest of options has accuracy 1.000, against 0.250")
        assert "id's last" in get_shortcut_warnings(
            lambda n, correct, _: {"id": f"{n}-{'wxyz'[correct]}"}
        )
        assert "always 2 has accuracy" in get_shortcut_warnings(
            lambda n, r, _: {"level": 2 if n % 7 < 5 else r}
        )

    def test_undetected_gold_mutants_are_counted(self, install):
        cases = [
            {"id": n, "text": "one two three four five", "items": ["i1", "i2"], "level": level}
            for n, level in enumerate(["i1", "i2", "i2"])
        ]
        declaration = json.dumps({"name": "mine", "version": 1, "metrics": {"m": ACCURACY}})
        source = """
            @benchrun.invariant()
            def known(case):
                if case["level"] not in case.get("items", ()):
                    yield "dangling"

            @benchrun.hookimpl
            def benchrun_validate():
                return [known]
        """
        for name, dangling in ((declare_benchmark(), 0), (install("mine", source, declaration), 3)):
            audit = benchrun.audit(name, cases)
            noticed = {result.damage: result.noticed for result in audit.validator}
            assert noticed == {"dangling": dangling, "dropped": 3, "legal": 0}
            assert {result.field for result in audit.unscored} == {"items", "items[]"}

    def test_resolution_matches_hand_calculation(self):
        def get_resolution(cases, **keys):
            return benchrun.audit(declare_benchmark(**keys), cases, trials=1).resolution

        # (1.984217 + 0.841621) * sqrt(0.25 / (100 + 2.825838**2))
        assert get_resolution(make_gold(*"ab" * 50)).difference == pytest.approx(0.135967, abs=1e-6)
        twins = get_resolution(
            make_gold(*"ab" * 100, twin=[n // 2 for n in range(200)]), group="twin"
        )
        assert (twins.groups, twins.difference) == (100, pytest.approx(0.135967, abs=1e-6))
        assert twins.at_best == pytest.approx(0.097972, abs=1e-6)
        assert get_resolution(make_gold(*"ababa")).difference is None

    def test_timeout_marks_audit_incomplete(self):
        audit = benchrun.audit(declare_benchmark(), make_gold(*"ab" * 20), time_limit=1e-9)
        assert audit.caught["predictions"].tried == 1
        assert "raise --time-limit" in get_messages(audit, "audit.blind")[0]
        assert (audit.complete, "Time ran out" in str(audit)) == (False, True)

    def test_constant_answer_warns_and_free_text_skips_checks(self):
        audit = benchrun.audit(declare_benchmark(), make_gold(*"A" * 30), trials=1)
        assert (
            'always "A" has accuracy 1.000' in get_finding(audit.findings, "audit.shortcut").message
        )
        free_text_audit = benchrun.audit(
            declare_benchmark(), make_gold(*(f"it is the answer of {n}" for n in range(9)))
        )
        assert [free_text_audit.checks[f"audit.{name}"] for name in ("validator", "shortcut")] == [
            "skipped"
        ] * 2

    def test_oracle_check_covers_cases_outside_mutation_sample(self, install):
        source = make_plugin_source(f"{BOTH_CORRECT} and case['id'] != 'c7'")
        cases = make_gold(*"ab" * 400, ward="x" * 800)
        for seed in range(3):
            audit = benchrun.audit(install("mine", source, TWO_ANSWERS), cases, seed=seed, trials=1)
            assert get_finding(audit.findings, "audit.oracle").case == "c7"


@pytest.mark.parametrize(
    ("notes", "extra_source", "expected_message"),
    [
        ("[next(turns)]", "turns = iter(range(10**9))", "a second time"),
        ("list(set('abcdefghijk'))", "", "hash seed"),
    ],
    ids=["state between cases", "the order of a set"],
)
def test_nondeterministic_scorer_fails_repeat_check(install, notes, extra_source, expected_message):
    audit = benchrun.audit(
        install("mine", make_plugin_source(notes=notes, extra_source=extra_source), TWO_ANSWERS),
        CASES,
    )
    assert not audit.ok
    assert expected_message in get_finding(audit.findings, "audit.repeat").message


def test_subprocess_failure_skips_repeat_check_with_reason(install, monkeypatch):
    extra_source = "import os\nassert os.environ.get('PYTHONHASHSEED') != '1', 'not here'"
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    audit = benchrun.audit(
        install("mine", make_plugin_source(extra_source=extra_source), TWO_ANSWERS), CASES, trials=1
    )
    assert audit.checks["audit.repeat"] == "skipped"
    assert "not here" in get_finding(audit.findings, "audit.repeat").message


@pytest.mark.slow
def test_large_gold_without_ids_is_sampled():
    cases = [{"text": f"t{n}", "level": [f"l{n % 7}", "x"]} for n in range(700)]
    audit = benchrun.audit(
        declare_benchmark(id="$row", metrics={"m": ACCURACY | {"type": "set_f1"}}), cases
    )
    assert (audit.ok, audit.cases, audit.sampled) == (True, 700, 200)
    assert audit.checks["audit.repeat"] == "passed"


def test_invalid_gold_is_rejected(cli):
    run = cli(
        f"audit --plugin {declare_metric('set_f1')} --gold {write_file('g.jsonl', make_gold('a'))}"
    )
    assert (run.code, "must be a list" in run.err) == (1, True)


@pytest.mark.usefixtures("skip_repeat_check")
def test_sequence_answer_is_guessed_as_one_value():
    plugin = declare_benchmark(metrics={"m": ACCURACY | {"type": "sequence_similarity"}})
    tags = [["O"] * n + ["B-PER", "O"] for n in range(30)]
    assert benchrun.audit(plugin, make_gold(*tags), trials=1).shortcuts == []
    majority, _ = benchrun.audit(
        plugin, make_gold(*[["O", "O"]] * 27, *tags[:3]), trials=1
    ).shortcuts
    assert (majority.rule, majority.accuracy) == ('always ["O", "O"]', 0.9)
    spans = [[{"start": n}] * (n % 4) for n in range(30)]  # a quarter are empty
    shortcuts = benchrun.audit(plugin, make_gold(*spans), trials=1).shortcuts
    assert [result for result in shortcuts if result.field == "level"] == []


def test_dict_declaration_is_passed_to_subprocess():
    write_file("gold.schema.json", '{"required": ["level"]}')
    keys = {"name": "demo", "version": "1", "metrics": {"accuracy": ACCURACY}}
    audit = benchrun.audit(keys | {"schemas": {"gold": "gold.schema.json"}}, CASES, trials=1)
    assert audit.checks["audit.repeat"] == "passed"


@pytest.mark.usefixtures("skip_repeat_check")
@pytest.mark.parametrize("check", ["gold.restricted", "gold.other"])
def test_restricted_values_are_not_quoted(install, check):
    loader = f"""
@benchrun.hookimpl
def benchrun_load(source):
    if source.role == "gold":
        note = benchrun.Finding(check="{check}", severity="note", message="patient records")
        return [note, *benchrun.read_records(source)]
"""
    cases = [case | {"text": f"patient{n}"} for n, case in enumerate(CASES)]
    audit = benchrun.audit(
        install("mine", make_plugin_source(extra_source=loader), TWO_ANSWERS), cases, trials=1
    )
    assert ("patient" in audit.render("json")) == (check != "gold.restricted")


@pytest.mark.usefixtures("skip_repeat_check")
def test_sharded_gold_with_stratified_unbounded_metric():
    for name, cases in zip(
        "ab", (make_gold(1, 2, 3, 4, 5)[:2], make_gold(1, 2, 3, 4, 5)[2:]), strict=True
    ):
        write_file(f"gold/{name}.json", json.dumps({"data": {"cases": cases}}))
    by_file = {"of": "error", "over": "slice", "slice": "$file"}
    metrics = {"error": ACCURACY | {"type": "mae"}, "by_file": by_file}
    audit = benchrun.audit(
        declare_benchmark(metrics=metrics, slices=["$file"]), "gold/*.json#data.cases"
    )
    assert (audit.ok, audit.cases, audit.caught["predictions"].share) == (True, 5, 1)
    assert "$file" not in [trials.field for trials in audit.unscored]


def test_field_with_undefined_metric_has_no_survivors():
    metrics = {
        "accuracy": ACCURACY,
        "auroc": {"type": "auroc", "of": "accuracy", "prediction": "confidence"},
        "error": {"type": "mae", "gold": "dose", "prediction": "dose"},
    }
    cases = make_gold(*"ab" * 10, dose=range(20))
    audit = benchrun.audit(declare_benchmark(metrics=metrics), cases, trials=3)
    assert {trials.field for trials in audit.scorer} == {"answer", "dose"}
    assert [finding.message for finding in audit.findings if finding.check == "audit.scorer"] == []
