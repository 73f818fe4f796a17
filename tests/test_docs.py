"""The manual's examples run, and its tables match the product."""

import re
import runpy
import shlex

import pytest

import benchrun
import benchrun.testing
from helpers import ROOT, declare_metric, make_gold, make_predictions, read_code_blocks, write_file

ARCHITECTURE = "docs/architecture.md"


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/commands.md",
        "docs/releases.md",
        "docs/audit.md",
        "docs/comparing.md",
        "docs/running.md",
        "docs/performance.md",
        "spec/ccip.md",
        "spec/cmesi.md",
        "spec/medbench.md",
    ],
)
def test_examples_run(cli, page):
    commands = "".join(read_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    assert commands or read_code_blocks(page, "python")
    for command in commands:
        assert cli("", *shlex.split(command)[1:]).code == 0, command
    for code in read_code_blocks(page, "python"):
        exec(code, {})


def test_readme_defect_example_matches_output(cli, reference_data, monkeypatch):
    command, *documented_lines = read_code_blocks("README.md", "console")[1].splitlines()
    monkeypatch.chdir(reference_data / "bbh")
    output_lines = cli(command.removeprefix("$ benchrun")).out.splitlines()
    excerpt = output_lines[output_lines.index(documented_lines[0]) :]
    for line, start in zip(excerpt, documented_lines, strict=False):
        assert line.startswith(start.removesuffix(" ..."))


def test_readme_quick_start_matches_output(cli):
    for name, text in zip(
        ("questions", "replies"), read_code_blocks("README.md", "json"), strict=True
    ):
        write_file(f"{name}.jsonl", text)
    write_file("benchmark.yaml", read_code_blocks("README.md", "yaml")[0])
    command, _, output = read_code_blocks("README.md", "console")[0].partition("\n")
    assert cli(command.removeprefix("$ benchrun")).out == output


@pytest.mark.parametrize("page", ["README.md", "docs/benchmarks.md", "docs/reports.md"])
def test_declarations_load(page):
    primaries = {
        benchrun.describe(write_file("b.yaml", text)).primary
        for text in read_code_blocks(page, "yaml")
    }
    assert primaries == {"accuracy"}


def test_plugin_guide_example_runs(install):
    page = "docs/plugins.md"
    plugin = install(
        "doses", "".join(read_code_blocks(page, "python")), read_code_blocks(page, "yaml")[0]
    )
    cases = [{"id": n, "order": "x", "dose": dose} for n, dose in enumerate([5, 5, 5, 0])]
    predictions = [{"id": n, "dose": dose} for n, dose in enumerate([5, 6, "five", 0])]
    assert benchrun.score(plugin, cases, predictions).value == 0.5
    assert benchrun.validate(plugin, cases).checks["dose_is_positive"] == "failed"
    cases[0]["dose"] = 4
    for name, value in (("usual", 0.5), ("half", 1)):
        assert benchrun.score(plugin, cases, benchrun.baseline(plugin, cases, name)).value == value


def test_metric_guide_examples_run(install):
    types, hooks, test = read_code_blocks("docs/metrics.md", "python")
    twins, codes, workup = read_code_blocks("docs/metrics.md", "yaml")
    assert list(benchrun.describe(write_file("b.yaml", twins)).metrics) == [
        "accuracy",
        "both_right",
    ]
    cases = [{"id": n, "main_code": "E11", "other_codes": ["I10", "N18"]} for n in (1, 2)]
    with benchrun.extensions(write_file("coding.py", types)):
        predictions = [{"id": 1, "main": "E78", "others": ["I10"]}]
        metrics = benchrun.score(write_file("b.yaml", codes), cases, predictions).metrics
    assert (metrics["chapter"].value, metrics["recall"].value) == (0.5, 0.25)
    install("workup", hooks, workup)
    exec(test, {})


def test_contributing_metric_type_recipe_runs():
    with benchrun.extensions(
        write_file("jaccard.py", read_code_blocks("CONTRIBUTING.md", "python")[0])
    ):
        report = benchrun.score(
            declare_metric("jaccard"), make_gold(["a", "b"]), make_predictions(["b", "c"])
        )
    assert report.value == 1 / 3


def test_documented_source_paths_exist():
    text = "".join((ROOT / page).read_text("utf-8") for page in ("CONTRIBUTING.md", ARCHITECTURE))
    names = set(re.findall(r"`(\w+/\w+\.py)`", text))
    assert len(names) > 10
    assert [name for name in names if not (ROOT / "core/benchrun" / name).exists()] == []


def test_generated_files_are_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/generate.py"))["generate_files"]()
    stale = [name for name, text in generated.items() if (ROOT / name).read_text("utf-8") != text]
    assert stale == [], "run python tools/generate.py"


def test_api_reference_lists_all_public_names():
    page = "\n".join(runpy.run_path(str(ROOT / "tools/generate.py"))["render_api_reference"]())
    entries = re.findall(r"(?m)^### (?:class )?(\w+)$", page)
    public = {*benchrun.__all__, *benchrun.testing.__all__} - {"__version__"}
    assert sorted(entries) == sorted(public)
    assert "```python\ncounted(count: int, noun: str) -> str\n```" in page
    assert "**Args**\n\n- `count`: The number.\n" in page
    assert '```pycon\n>>> benchrun.counted(1, "case")' in page
    assert "Anything that a `View`" in page  # the docstring of the type alias `Part`


def test_markdown_links_and_anchors_resolve():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("spec/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
                ]


def test_ccip_spec_documents_all_metrics_baselines_and_checks():
    ccip = benchrun.describe("ccip")
    page = (ROOT / "spec/ccip.md").read_text("utf-8")
    names = [*ccip.metrics, *ccip.baselines, *(name for name in ccip.checks if "." not in name)]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_core_does_not_reference_benchmarks():
    sources = (ROOT / "core").rglob("*.py")
    names = re.compile("ccip|cmesi|medbench|triagebench", re.IGNORECASE)
    assert [path for path in sources if names.search(path.read_text("utf-8"))] == []
