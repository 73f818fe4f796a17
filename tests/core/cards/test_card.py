"""The content of a card, its redaction, and its protection of existing files."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

import benchrun
from helpers import make_gold, read_code_blocks, write_file

CARD_METADATA = {
    "license": "CC-BY-4.0",
    "homepage": "https://example.org/demo",
    "citation": "@misc{demo,\n  title = {Demo}\n}",
    "available_since": "2026-01-31",
    "limitations": ["English only", "Made up"],
}
CARD_COMMAND = "card --output README.md --output croissant.json"


def read_text(name="README.md"):
    return Path(name).read_text("utf-8")


def replace_in_file(old, new, name="README.md"):
    assert old in read_text(name)
    write_file(name, read_text(name).replace(old, new, 1))


def read_front_matter(name="README.md"):
    return DatasetCard.load(Path(name)).data.to_dict()


def test_card_has_supplied_metadata_and_measurements(release):
    release({"description": "Levels of texts."}, card=CARD_METADATA)
    result = benchrun.card(output="README.md")
    files = [{"split": "train", "path": "train.jsonl"}, {"split": "test", "path": "test.jsonl"}]
    assert read_front_matter() == {
        "pretty_name": "demo",
        "license": "cc-by-4.0",
        "configs": [{"config_name": "default", "data_files": files}],
    }
    assert (result.missing, result.readme) == ([], read_text())
    for expected_text in (
        "- Tasks available since: 2026-01-31",
        "- Shown: text\n- Hidden: level,",
        # z = 2.093 + 0.842 for 19 degrees of freedom, and z² / (20 + z²) = 0.301.
        "| test | public | 20 | 20 | 0.301 |",
        '| level | always "a" | 20 | 0.750 |',
        "- leakage.external: --corpus was not given",
        "- English only",
        "<https://example.org/demo>",
        "    @misc{demo,\n      title = {Demo}\n",
    ):
        assert expected_text in result.readme
    assert result.croissant["datePublished"] == "2026-01-31"


def test_absent_metadata_is_listed_as_missing(release):
    release()
    result = benchrun.card()
    assert set(result.missing) == {*CARD_METADATA, "description"}
    assert all(f"\n- {key}: " in result.readme.split("## Missing")[1] for key in result.missing)
    assert not {"license", "url", "citeAs", "datePublished"} & result.croissant.keys()
    assert "license" not in DatasetCard(result.readme).data.to_dict()


def test_plugin_baselines_are_scored(release):
    release()
    source = """import benchrun
@benchrun.hookimpl
def benchrun_baselines():
    return [benchrun.Baseline("rare", lambda view: {"answer": "b"}, "Says b.")]
"""
    assert (
        "| rare | Says b. | 0.250 |" in benchrun.card(plugin=write_file("mine.py", source)).readme
    )


def test_card_lists_open_and_waived_findings(release, cli):
    release(waivers=[{"check": "leakage.exact", "case": "c1", "reason": "kept | as published"}])
    write_file(
        "train.jsonl",
        make_gold("a", "a", "b", id=["t1", "t2", "t3"], text=["text 1", "text 2", "x"]),
    )
    run = cli("card")
    assert (run.code, "fails the gate" in run.err) == (0, True)
    assert "Release gate: fails" in run.out
    assert "| leakage.exact | test | error | 1 | c2 | open |" in run.out
    assert r"| leakage.exact | test | error | 1 | c1 | accepted: kept \| as published |" in run.out


def test_card_lists_findings_accepted_by_check(release, cli):
    release()
    write_file("test.jsonl", make_gold("a", "a", "b", text=["same", "same", "ann@lab-mail.org"]))
    benchrun.check(accept="as published")
    out = cli("card").out
    assert "| data.duplicate | test | warning | 1 | c2 | accepted: as published |" in out
    assert ("| data.personal | test |" in out, "lab-mail" in out) == (True, False)


def test_directory_without_release_file_is_rejected(cli):
    write_file("test.jsonl", make_gold("a", "b"))
    run = cli("card")
    assert (run.code, "`benchrun check . --write-config`" in run.err) == (2, True)


def test_documented_commands_run(cli):
    (commands,), (keys,) = (
        read_code_blocks("docs/card.md", "sh"),
        read_code_blocks("docs/card.md", "yaml"),
    )
    first, second = (line.removeprefix("benchrun") for line in commands.splitlines())
    assert cli(first).code == 0
    write_file("ex/release.yaml", read_text("ex/release.yaml") + keys)
    assert cli(second).code == 0
    assert "- Tasks available since: 2026-01-31" in read_text("ex/CARD.md")
    assert "## Missing" not in read_text("ex/CARD.md")
    assert "come from\n\nWho made the tasks" in read_text("ex/CARD.md")
    assert read_front_matter("ex/CARD.md")["language"] == ["en"]


def test_output_is_independent_of_release_location(release, cli):
    release(card=CARD_METADATA)
    write_file("train.jsonl", make_gold("a", "b", id=["t1", "t2"]))  # its findings name files
    shutil.copytree(".", "copy of it")
    cli(CARD_COMMAND)
    first = read_text(), read_text("croissant.json")
    assert cli(CARD_COMMAND).code == 0
    assert (read_text(), read_text("croissant.json")) == first
    others = ["copy of it/README.md", "copy of it/croissant.json"]
    benchrun.card("copy of it/release.yaml", output=others)
    assert tuple(map(read_text, others)) == first


RESTRICTING_PLUGIN = """import benchrun
@benchrun.hookimpl
def benchrun_load(source):
    if source.role != "gold" or source.path.name != "test.jsonl":
        return None
    mark = benchrun.Finding(check="gold.restricted", severity="note", message="credentialed")
    return [mark, *benchrun.read_records(source)]
"""


@pytest.mark.parametrize("access", ["private", "restricted"])
def test_non_public_split_is_redacted(release, cli, access):
    waiver = {"check": "leakage.exact", "reason": "it says SECRET"}
    release(private=["test"] if access == "private" else [], waivers=[waiver])
    secrets = {"id": [f"SECRET-{n}" for n in range(12)], "text": ["SECRET text"] * 12}
    write_file("test.jsonl", make_gold(*["SECRET answer"] * 11, "b", **secrets))
    write_file(
        "train.jsonl", make_gold("a", "b", "b", text=["SECRET text", "SECRET text", "other"])
    )
    plugin = (
        ["--plugin", write_file("mine.py", RESTRICTING_PLUGIN)] if access == "restricted" else []
    )
    run = cli(CARD_COMMAND, *plugin)
    all_output = read_text() + read_text("croissant.json") + run.out + run.err
    assert "secret" not in all_output.lower()
    assert "test.jsonl" not in all_output
    assert f"| test | {access} | 12 |" in read_text()
    assert (
        "| leakage.exact | test | error | 12 | withheld | accepted: reason withheld |"
        in read_text()
    )
    assert "measured on the split train" in read_text()


def test_file_shared_with_private_split_is_omitted(release, cli):
    release(splits={"train": "all.json#train", "test": "all.json#test"}, private=["test"])
    rows = [read_text(f"{name}.jsonl").strip().replace("\n", ",") for name in ("train", "test")]
    write_file("all.json", '{{"train": [{}], "test": [{}]}}'.format(*rows))
    assert cli(CARD_COMMAND).code == 0
    assert "all.json" not in read_text() + read_text("croissant.json")


def test_split_frozen_as_private_stays_private(release, monkeypatch):
    release(private=["test"])
    monkeypatch.setenv("BENCHRUN_LOCK_KEY", "0123456789abcdef")
    benchrun.freeze()
    release()
    readme = benchrun.card().readme
    assert ("| test | private | 20 |" in readme, "test.jsonl" in readme) == (True, False)


def test_private_split_may_be_absent(release):
    release(private=["test"], expect={"test": 500})
    Path("test.jsonl").unlink()
    assert "| test | private | 500 | - | - |" in benchrun.card().readme


def test_invalid_split_writes_no_card(release, cli):
    release()
    write_file("test.jsonl", read_text("test.jsonl") + "{oops\n")
    run = cli(CARD_COMMAND)
    assert (run.code, "test.jsonl:21" in run.err, Path("README.md").exists()) == (1, True, False)


def test_user_text_is_escaped(release, cli):
    markup_text = (
        "no\n---\nconfigs: []\n<!-- benchrun card: end -->\n```\n# <b>x</b> ![i](u)\u2028\x1b"
    )
    metadata = dict.fromkeys(["license", "homepage", "citation", "limitations"], markup_text)
    release({"name": "no", "description": markup_text, "instructions": markup_text}, card=metadata)
    assert [cli(CARD_COMMAND).code, cli(CARD_COMMAND).code] == [0, 0]
    keys = read_front_matter()
    assert (keys["pretty_name"], keys["license"], keys["license_details"]) == (
        "no",
        "other",
        markup_text,
    )
    assert len(keys["configs"]) == 1
    html = MarkdownIt("commonmark").render(DatasetCard.load(Path("README.md")).text)
    assert (html.count("<h1>"), html.count("<!--"), html.count("&lt;b&gt;x")) == (1, 2, 6)
    assert not any(markup in html for markup in ("<b>", "<img", "<a ", "<hr", "\x1b"))


@pytest.mark.parametrize(("name", "text"), [("README.md", "# Mine\n"), ("croissant.json", "{}")])
def test_foreign_file_is_never_overwritten(release, cli, name, text):
    release()
    write_file(name, text)
    run = cli(CARD_COMMAND)
    assert (run.code, "benchrun did not write it" in run.err, read_text(name)) == (2, True, text)
    assert not (Path("README.md").exists() and Path("croissant.json").exists())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("README.md", "Shown: text", "Shown: a text"),
        ("README.md", 'pretty_name: "demo"', "pretty_name: Demo"),
        ("README.md", "<!-- benchrun card: end -->", ""),
        ("croissant.json", '"name": "demo"', '"name": "Demo"'),
    ],
    ids=["body", "front matter", "marker", "croissant"],
)
def test_edited_generated_content_is_never_overwritten(release, cli, name, old, new):
    release()
    cli(CARD_COMMAND)
    replace_in_file(old, new, name)
    edited = read_text(name)
    assert (cli(CARD_COMMAND).code, read_text(name)) == (2, edited)


def test_regeneration_preserves_maintainer_additions(release, cli):
    release()
    cli(CARD_COMMAND)
    replace_in_file('"demo"', "demo")  # as the hub's editor rewrites it
    replace_in_file("---\n\n", "# for search\ntags:\n- medical\n---\n\nAbove.\n\n")
    write_file("README.md", "\ufeff" + (read_text() + "\n## Mine\n").replace("\n", "\r\n"))
    release(card=CARD_METADATA)
    assert cli(CARD_COMMAND).code == 0
    assert (read_front_matter()["tags"], read_front_matter()["license"]) == (
        ["medical"],
        "cc-by-4.0",
    )
    assert "# for search\ntags:\n- medical\n---\n\nAbove.\n\n<!--" in read_text()
    assert read_text().endswith("end -->\n\n## Mine\n")
    assert (read_text().count("# demo 1.0"), "Licence: CC-BY-4.0" in read_text()) == (1, True)


def test_placeholder_inserts_card_into_existing_readme(release, cli):
    release(card=CARD_METADATA)
    write_file("README.md", "---\nlicense: mit\n---\nMine.\n\n<!-- benchrun card -->\n\nMore.\n")
    assert "kept the existing license" in cli(CARD_COMMAND).err
    assert (read_front_matter()["license"], len(read_front_matter()["configs"])) == ("mit", 1)
    assert read_text().index("Mine.") < read_text().index("# demo 1.0") < read_text().index("More.")


def test_output_never_overwrites_input(release, cli):
    release(splits={"test": "*.json*"})
    assert "matches the input" in cli("card --output about.json").err
    assert cli("card --output release.yaml").code == 2
    assert [cli(CARD_COMMAND).code, cli(CARD_COMMAND).code] == [0, 0]
