"""Test data and helpers that many test modules share."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ACCURACY = {"type": "exact_match", "gold": "level", "prediction": "answer"}
MACRO_F1 = ACCURACY | {"type": "macro_f1"}


def make_gold(*levels, **columns):
    """Return cases c1, c2, ... with `levels`. Each keyword gives a column's value for each case."""
    return [
        {"id": f"c{index + 1}", "text": f"text {index + 1}", "level": level}
        | {name: values[index] for name, values in columns.items()}
        for index, level in enumerate(levels)
    ]


def make_predictions(*values, **common_fields):
    """Return predictions for c1, c2, ... with the answers `values`."""
    return [
        {"id": f"c{number}", "answer": value, **common_fields}
        for number, value in enumerate(values, 1)
    ]


def mark_slow(*values):
    """Return a test parameter that only `tox -e slow` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def read_code_blocks(page, language):
    """Return the fenced code blocks in `language` of a Markdown file of the repository."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def to_jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").split("\n") if line]


def write_file(path, content):
    """Write bytes, text or records (as JSON Lines) without newline translation. Return the path."""
    if isinstance(content, list):
        content = to_jsonl(content)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def declare_benchmark(**keys):
    """Write a benchmark.yaml that fits `make_gold` and `make_predictions`. Return its path."""
    defaults = {
        "name": "demo",
        "version": "1",
        "visible": ["text"],
        "metrics": {"accuracy": ACCURACY},
    }
    return write_file("benchmark.yaml", json.dumps(defaults | keys, indent=1))


def declare_metric(metric_type, **keys):
    """Write a benchmark.yaml with one metric, `m`. Return its path."""
    return declare_benchmark(metrics={"m": ACCURACY | {"type": metric_type} | keys})


def get_finding(findings, check):
    """Return the finding of `check`, and fail unless there is exactly one."""
    (finding,) = [finding for finding in findings if finding.check == check]
    return finding


def get_status_counts(report):
    """Return the numbers of scored, missing and invalid predictions."""
    counts = report.counts
    return counts.scored, counts.missing, counts.invalid


def to_flat_csv(records):
    """Return CSV with a dotted column for each nested key, as in a data frame. Lists are JSON."""

    def flatten_fields(data, prefix=""):
        for key, value in data.items():
            if isinstance(value, dict):
                yield from flatten_fields(value, f"{prefix}{key}.")
            else:
                yield prefix + key, json.dumps(value) if isinstance(value, list) else value

    rows = [dict(flatten_fields(record)) for record in records]
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue()


def assert_strict_schema(node, keywords):
    """Assert that a schema is valid for structured output, and uses only `keywords`."""
    assert node.keys() <= keywords
    if node.get("type") == "object":
        assert (node["required"], node["additionalProperties"]) == ([*node["properties"]], False)
    if node.get("type") == "array":
        assert node["maxItems"] > 0
        assert_strict_schema(node["items"], keywords)
    for child in (*node.get("properties", {}).values(), *node.get("$defs", {}).values()):
        assert_strict_schema(child, keywords)
