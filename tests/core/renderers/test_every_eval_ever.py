"""The Every Eval Ever export, and its paths in the datastore."""

import json
import uuid
from pathlib import Path

import jsonschema
import pytest

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions


def export_report(**meta):
    return json.loads(
        benchrun.score(
            declare_benchmark(), make_gold("a"), make_predictions("a"), meta=meta
        ).render("eee")
    )


@pytest.mark.parametrize("plugin", ["ccip", "cmesi"])
def test_export_matches_published_schema(reference_data, plugin):
    path = reference_data / "harness-logs/every-eval-ever-0.3.0.schema.json"
    validator = jsonschema.Draft7Validator(json.loads(path.read_text("utf-8")))
    exported = json.loads(benchrun.score(plugin, meta={"model": "gpt-4o"}).render("eee"))
    validator.validate(exported)
    del exported["evaluation_results"][0]["metric_config"]["lower_is_better"]
    assert not validator.is_valid(exported)


@pytest.mark.parametrize(
    ("meta", "developer"),
    [
        ({"model": "gpt-4o"}, "openai"),
        ({"model": "Qwen/Qwen3-32B"}, "Qwen"),
        ({"model": "mine", "developer": "acme"}, "acme"),
        ({"model": "gpt-j-6b"}, None),
    ],
    ids=["hosted", "prefix", "given", "not known"],
)
def test_developer_is_inferred_from_model(meta, developer):
    assert export_report(**meta)["model_info"].get("developer") == developer


@pytest.mark.parametrize(
    ("directory", "model", "expected"),
    [
        ("store/", "gpt-4o", "store/data/demo/openai/gpt-4o"),
        ("data/", "acme/big/m:8b", "data/demo/acme/big_m_8b"),
    ],
)
def test_directory_output_uses_datastore_path(cli, directory, model, expected):
    benchrun.score(declare_benchmark(), make_gold("a"), make_predictions("a"), output="r.json")
    assert cli(f"report r.json --format eee --output {directory} --meta model={model}").code == 0
    (path,) = Path(directory).rglob("*.json")
    assert (path.parent.as_posix(), uuid.UUID(path.stem).version) == (expected, 4)
    assert json.loads(path.read_text())["model_info"]["id"] == model


@pytest.mark.parametrize(
    ("model", "message"),
    [("mine", "--meta developer="), ("../m", 'named ".."'), ("unknown/m", 'named "unknown"')],
)
def test_model_without_valid_datastore_path_is_rejected(model, message):
    settings = {"output": "store/", "format": "eee", "meta": {"model": model}}
    with pytest.raises(benchrun.UsageError, match=message):
        benchrun.score(declare_benchmark(), make_gold("a"), make_predictions("a"), **settings)
    assert not Path("store").exists()
