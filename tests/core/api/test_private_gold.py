"""No command reveals a private answer, in any format, unless `--show-private` is set."""

import json
import os
import shutil
import zipfile
from compression import gzip, zstd
from pathlib import Path
from random import Random

import pytest

import benchrun
from benchrun.cli.main import cli as command_group
from benchrun.config.private_gold import is_private_gold
from benchrun.hooks.manager import get_builtin_manager
from benchrun.hooks.rendering import list_formats
from benchrun.output.data_files import RECORD_FORMATS
from helpers import declare_benchmark, make_gold, make_predictions, mark_slow, to_jsonl, write_file

MARKER = "zq7marker"
# Two spellings of one label cause a warning that quotes both, and the majority is a shortcut.
ANSWERS = [*[f"{MARKER} a"] * 9, f"{MARKER} b", f"{MARKER} B", f"{MARKER} c"]
PRIVATE_CASES = make_gold(*ANSWERS, text=[f"hidden question {n}" for n in range(12)])
PUBLIC_CASES = make_gold(*"xyxyxy", id=[f"t{n}" for n in range(6)])
GOLD = "--plugin benchmark.yaml --gold release/test.jsonl"
MODEL = "--model python:private_model:answer"

# Each command line reveals MARKER with `--show-private`. The value is the kind of its result.
REVEALING_COMMANDS = {
    f"score {GOLD} --predictions correct.jsonl --meta model=m": "report",
    f"score {GOLD} --predictions correct.jsonl --explain c1": None,
    f"score {GOLD} --validate-only": None,
    f"validate {GOLD} --predictions correct.jsonl": "validation",
    f"audit {GOLD} --trials 1": "audit",
    "check release": "release_check",
    "check release/train.jsonl release/test.jsonl --answer level": None,
    "diff previous release": "diff",
    "report correct.json --meta model=m": "report",
    "label correct.json": "records",
    "compare correct.json wrong.json": "comparison",
    f"blind {GOLD}": "records",
    f"template {GOLD}": "records",
    f"baseline {GOLD} --name oracle": "records",
    f"run {GOLD} {MODEL} --output output": None,
    f"run --plugin . --gold release/train.jsonl {MODEL} --dry-run --shots 1 "
    "--shots-from release/test.jsonl": None,
    "new output --yaml-only --from release/test.jsonl --answer level": None,
}
# These print no answer of valid gold, even if it is public.
OTHER_COMMANDS = {
    "table correct.json wrong.json": "table",
    "card release --output output/README.md --output output/croissant.json": None,
    "freeze release": None,
    f"split {GOLD} --output resplit": None,
    f"run {GOLD} {MODEL} --dry-run": None,
}
COMMANDS_WITHOUT_GOLD = {"build", "describe", "download", "example", "plugins"}


def write_release(directory="release", cases=PRIVATE_CASES, **keys):
    write_file(f"{directory}/train.jsonl", PUBLIC_CASES)
    write_file(f"{directory}/test.jsonl", cases)
    settings = {
        "plugin": "../benchmark.yaml",
        "version": "1",
        "splits": {"train": "train.jsonl", "test": "test.jsonl"},
        "private": ["test"],
    }
    write_file(f"{directory}/release.yaml", json.dumps(settings | keys))


@pytest.fixture
def project(monkeypatch):
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", "k" * 16)
    declare_benchmark()
    write_release()
    write_release("previous", [case | {"level": f"{MARKER} d"} for case in PRIVATE_CASES])
    write_file("private_model.py", "def answer(prompt): return 'x'")
    for name, answers in (("correct", ANSWERS), ("wrong", ["x"] * 12)):
        predictions = write_file(f"{name}.jsonl", make_predictions(*answers))
        benchrun.score(
            ".", "release/test.jsonl", predictions, output=f"{name}.json", show_private=True
        )


def run_and_read_outputs(cli, command_line):
    """Return the exit code, and the text of both streams and of every file in `output`."""
    shutil.rmtree("output", ignore_errors=True)
    result = cli(command_line, "--debug")
    files = [path.read_text("utf-8") for path in Path("output").rglob("*") if path.is_file()]
    return result.code, "\n".join([result.out, result.err, *files]).lower()


def list_output_arguments(kind):
    if kind in (None, "audit"):  # an audit is slow, so a separate test renders one in each format
        return [""]
    formats = RECORD_FORMATS if kind == "records" else list_formats(get_builtin_manager(), kind)
    return ["", *(f"--format {name}" for name in formats)]


def test_privacy_test_covers_every_command():
    covered = {line.split()[0] for line in REVEALING_COMMANDS | OTHER_COMMANDS}
    assert covered | COMMANDS_WITHOUT_GOLD == set(command_group.commands)


@pytest.mark.parametrize("command_line", REVEALING_COMMANDS | OTHER_COMMANDS)
def test_command_reveals_no_private_answer(cli, project, command_line):
    kind = (REVEALING_COMMANDS | OTHER_COMMANDS)[command_line]
    for arguments in list_output_arguments(kind):
        code, text = run_and_read_outputs(cli, f"{command_line} {arguments}")
        assert MARKER not in text, arguments
        assert code == 0 or (code == 2 and "--show-private" in text), text


def test_audit_formats_reveal_no_private_answer(project):
    audit = benchrun.audit(".", "release/test.jsonl", trials=1)
    assert max(shortcut.accuracy for shortcut in audit.shortcuts) == 9 / 12
    for name in list_formats(get_builtin_manager(), audit.kind):
        assert MARKER not in audit.render(name), name


@pytest.mark.parametrize(
    "command_line",
    [mark_slow(line) if line.startswith("audit") else line for line in REVEALING_COMMANDS],
)
def test_show_private_reveals_answers(cli, project, command_line):
    arguments = "--format json" if REVEALING_COMMANDS[command_line] else ""
    code, text = run_and_read_outputs(cli, f"{command_line} {arguments} --show-private")
    assert (code, MARKER in text) == (0, True), text


@pytest.mark.slow
@pytest.mark.parametrize("command_line", [line for line in REVEALING_COMMANDS if GOLD in line])
def test_private_flag_redacts_gold_without_release(cli, project, command_line):
    Path("release/release.yaml").unlink()
    assert MARKER not in run_and_read_outputs(cli, f"{command_line} --private")[1]


@pytest.mark.parametrize("defect", ["undeclared label", "exception", "plugin's DataError"])
def test_errors_reveal_no_private_answer(cli, project, defect):
    declare_benchmark(labels=["x", "y"])
    if defect != "undeclared label":
        declare_benchmark()
        error = "KeyError" if defect == "exception" else "benchrun.DataError"
        source = f"""
import benchrun

@benchrun.hookimpl
def benchrun_blind(case):
    if case["level"] not in "xy":
        raise {error}(case["level"])
    return {{"text": case["text"]}}
"""
        write_file("hooks.py", source)
    for command_line in REVEALING_COMMANDS | OTHER_COMMANDS:
        if defect != "undeclared label":
            command_line = command_line.replace("benchmark.yaml", "hooks.py")
            if command_line.split()[1] in ("release", "previous"):
                command_line += " --plugin hooks.py"
        assert MARKER not in run_and_read_outputs(cli, command_line)[1], command_line
    plugin = "." if defect == "undeclared label" else "hooks.py"
    command_line = f"blind --plugin {plugin} --gold release/test.jsonl --show-private"
    assert MARKER in run_and_read_outputs(cli, command_line)[1]


def test_lazy_records_redact_errors(project):
    source = (
        "import benchrun\n@benchrun.hookimpl\ndef benchrun_blind(case): return {}[case['level']]"
    )
    records = benchrun.template(write_file("hooks.py", source), "release/test.jsonl")
    with pytest.raises(benchrun.PluginError) as raised:
        list(records)
    assert MARKER not in str(raised.value)


def test_private_report_has_score_but_no_case_results(project):
    report = benchrun.score(".", "release/test.jsonl", make_predictions(*ANSWERS[:3], *"x" * 9))
    assert (report.value, report.cases, report.influence) == (3 / 12, [], {})
    assert not report.case_hashes


def test_private_report_omits_slice_by_answer():
    benchmark = declare_benchmark(slices=["level", "ward"])
    cases = make_gold(*[MARKER] * 5, *"x" * 5, ward=[*"ab" * 5])
    report = benchrun.score(benchmark, cases, make_predictions(*"x" * 10), private=True)
    assert list(report.slices) == ["ward"]


@pytest.mark.slow
def test_private_audit_omits_mapping_keys():
    metric = {"type": "mapping_accuracy", "gold": "level", "prediction": "answer"}
    benchmark = declare_benchmark(metrics={"accuracy": metric})
    cases = make_gold(*[{MARKER: "a"}] * 8, *[{"other": "b"}] * 4)
    assert MARKER in benchrun.audit(benchmark, cases, trials=1).render("json")
    assert MARKER not in benchrun.audit(benchmark, cases, trials=1, private=True).render("json")


def test_comparison_of_shown_reports_keeps_paired_test(project):
    comparison = benchrun.compare("correct.json", "wrong.json")
    (pair,) = comparison.pairs
    # All 12 cases favor the first run, so the two-sided sign test gives 2 / 2**12.
    assert (pair.difference, pair.p_value) == (1, pytest.approx(2 / 2**12))
    assert (comparison.changes, bool(comparison.cases)) == ([], False)


def test_comparison_of_private_reports_names_the_flag(project):
    reports = [
        benchrun.score(".", "release/test.jsonl", f"{n}.jsonl") for n in ("correct", "wrong")
    ]
    with pytest.raises(benchrun.DataError, match="--show-private"):
        benchrun.compare(*reports)


def test_run_rejects_too_few_private_cases_before_sending(project):
    with pytest.raises(benchrun.DataError, match="--show-private"):
        benchrun.run(".", "release/test.jsonl", "python:private_model:answer", "output", limit=2)
    assert not Path("output").exists()


@pytest.mark.parametrize(("split", "expected"), [("test", ["a", "b"]), ("train", None)])
def test_split_keeps_private(project, split, expected):
    benchrun.split(".", f"release/{split}.jsonl", "output", ratios={"a": 1, "b": 1})
    lines = dict(
        line.split(": ", 1) for line in Path("output/release.yaml").read_text().splitlines()
    )
    assert json.loads(lines.get("private", "null")) == expected
    assert is_private_gold(["output/a.jsonl"]) == bool(expected)


def test_accepted_findings_stay_accepted_with_show_private():
    declare_benchmark()
    write_release(cases=make_gold(*"xyxyx", text=[*"aabcd"]))
    accepted = benchrun.check("release", accept="known").waived
    shown = benchrun.check("release", show_private=True).waived
    assert {finding.key for finding in shown} == {finding.key for finding in accepted} != set()


def test_pytest_items_reveal_no_private_answer(project, capsys):
    declare_benchmark(labels=["x", "y"])
    arguments = ["-p", "no:cacheprovider", "-c", write_file("pytest.ini", ""), "--showlocals"]
    assert pytest.main([*arguments, "release/release.yaml"]) == pytest.ExitCode.TESTS_FAILED
    assert MARKER not in capsys.readouterr().out


def test_privacy_is_independent_of_path_spelling(monkeypatch, tmp_path):
    splits = {"train": "train.jsonl", "test": "hidden/*.jsonl"}
    write_release(splits=splits)
    write_file("release/hidden/1.jsonl", PRIVATE_CASES[:6])
    write_file("release/hidden/2.jsonl", PRIVATE_CASES[6:])
    write_file("elsewhere/public.jsonl", PUBLIC_CASES[1:])
    Path("elsewhere/link.jsonl").symlink_to(tmp_path / "release/hidden/1.jsonl")
    Path("shortcut").symlink_to("release/hidden")
    os.link("release/hidden/1.jsonl", "hardlink.jsonl")
    shutil.copy("release/hidden/2.jsonl", "release/copy.jsonl")
    private_names = [
        *("release", "release/hidden", "release/hidden/2.jsonl", "release/*/*.jsonl"),
        *("release/hidden/../hidden/1.jsonl#items", "elsewhere/link.jsonl", "shortcut/1.jsonl"),
        "release/copy.jsonl",
    ]
    public_names = ["release/train.jsonl", "release/tr*.jsonl", "elsewhere/public.jsonl"]
    assert is_private_gold(["hardlink.jsonl"])
    random = Random(0)
    for _ in range(40):
        monkeypatch.chdir(tmp_path / random.choice([".", "elsewhere", "release/hidden"]))
        names = random.sample(private_names + public_names * 3, random.randint(1, 2))
        prefix = random.choice([str(tmp_path), os.path.relpath(tmp_path)])
        expected = any(name in private_names for name in names)
        assert is_private_gold([f"{prefix}/{name}" for name in names]) == expected, names


def test_inner_path_selects_privacy_in_shared_file():
    write_release(splits={"train": "all.zip#train.jsonl", "test": "all.zip#test.jsonl"})
    with zipfile.ZipFile("release/all.zip", "w") as archive:
        archive.writestr("train.jsonl", to_jsonl(PUBLIC_CASES))
        archive.writestr("test.jsonl", to_jsonl(PRIVATE_CASES))
    suffixes = ["#train.jsonl", "#test.jsonl", "#*.jsonl", ""]
    actual = [is_private_gold([f"release/all.zip{suffix}"]) for suffix in suffixes]
    assert actual == [False, True, True, True]


def test_invalid_release_file_does_not_disable_privacy(cli, project):
    write_release(misspelled_key=1)
    command_line = f"score {GOLD} --predictions correct.jsonl --format json"
    code, text = run_and_read_outputs(cli, command_line)
    assert (code, MARKER in text, "misspelled_key" in text) == (2, False, True)
    assert run_and_read_outputs(cli, f"{command_line} --show-private")[0] == 0


def test_lock_keeps_split_private_after_key_is_deleted(project):
    benchrun.freeze("release")
    write_release(private=[])
    assert benchrun.score(".", "release/test.jsonl", "correct.jsonl").settings.private


@pytest.mark.parametrize("codec", [gzip, zstd])
@pytest.mark.parametrize("suffix", ["jsonl", "bin"])
def test_compressed_copy_is_private(codec, suffix):
    write_release(splits={"train": "train.jsonl", "test": f"test.{suffix}"})
    Path("release/test.bin").write_bytes(bytes(range(256)))
    copy = Path(f"release/copy.{suffix}.{'gz' if codec is gzip else 'zst'}")
    copy.write_bytes(codec.compress(Path(f"release/test.{suffix}").read_bytes()))
    assert is_private_gold([str(copy)])
    copy.write_bytes(codec.compress(Path("release/train.jsonl").read_bytes()))
    assert not is_private_gold([str(copy)])


@pytest.mark.parametrize(("answer", "expected"), [("7", True), ("8", False)])
def test_converted_copy_is_private_only_with_equal_content(answer, expected):
    write_release(cases=[{"id": 1, "text": "a", "level": 7}, {"id": 2, "text": "b", "level": 9}])
    write_file("release/copy.csv", f"id,level,text\n1,{answer},a\n2,9,b\n")
    assert is_private_gold(["release/copy.csv"]) == expected
