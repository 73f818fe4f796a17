"""The format `csv`: a row for each case, pair of runs or table cell."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchrun.datatypes.renderer import Renderer
from benchrun.datatypes.values import Data
from benchrun.hooks.markers import hookimpl
from benchrun.output.data_files import serialize_records

if TYPE_CHECKING:
    from benchrun.results.comparison import Comparison
    from benchrun.results.report import Report
    from benchrun.results.score_table import ScoreCell, ScoreTable


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("csv", render_csv, ["report", "comparison", "table"])]


def render_csv(result: Report | Comparison | ScoreTable) -> str:
    if result.kind == "report":
        rows = _iter_report_rows(result)
    elif result.kind == "comparison":
        rows = _iter_pair_rows(result)
    else:
        rows = _iter_cell_rows(result)
    return "".join(serialize_records(list(rows), "csv"))


def _iter_report_rows(report: Report) -> Iterator[Data]:
    """Yield a row for each case, with columns for corrections and for notable limits."""
    from benchrun.results.migrations import get_limits
    from benchrun.results.report import iter_case_rows

    limits = [limit for limit in get_limits(report) if limit.may_inflate or limit.kind == "partial"]
    messages = "; ".join(limit.message for limit in limits)
    column = "$limits" if "limits" in report.metrics else "limits"
    summary: Data = {column: messages} if messages else {}
    for name, metric in report.metrics.items():
        if metric.corrected:
            fields = dict(vars(metric.corrected))
            fields["ci95_low"], fields["ci95_high"] = fields.pop("ci95") or (None, None)
            summary |= {f"corrected.{name}.{key}": value for key, value in fields.items()}
    for row in iter_case_rows(report):
        yield row | summary


def _iter_pair_rows(comparison: Comparison) -> Iterator[Data]:
    limits_by_run = {run.name: run.limits or [] for run in comparison.runs}
    for pair in comparison.pairs:
        row = {key: value for key, value in vars(pair).items() if key != "slices"}
        if not pair.corrected:
            del row["corrected"]
        low, high = row.pop("ci95") or (None, None)
        row |= {"ci95_low": low, "ci95_high": high}
        for column, run in (("limits_a", pair.a), ("limits_b", pair.b)):
            limits = [limit for limit in limits_by_run[run] if limit.applies_to(pair.metric)]
            row[column] = "; ".join(limit.message for limit in limits)
        yield row


def _iter_cell_rows(table: ScoreTable) -> Iterator[Data]:
    """Yield a row for each cell. A model with no run in a column has the mark `no run`."""
    for section in table.tables:
        for row in section.rows:
            for column, cell in zip(section.columns, row.cells, strict=True):
                yield {
                    "table": section.title,
                    "model": row.model,
                    **vars(column),
                    **_build_cell_fields(cell),
                }


def _build_cell_fields(cell: ScoreCell | None) -> Data:
    if cell is None:
        return {
            "value": None,
            "ci95_low": None,
            "ci95_high": None,
            "n": None,
            "bold": False,
            "marks": "no run",
            "limits": "",
        }

    low, high = cell.ci95 or (None, None)
    return {
        "value": cell.value,
        "ci95_low": low,
        "ci95_high": high,
        "n": cell.n,
        "bold": bool(cell.bold),
        "marks": "; ".join(cell.marks),
        "limits": "; ".join(cell.limits or []),
    }
