"""The layout of a `Comparison`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from benchrun.datatypes.values import counted, figure, format_p_value, listing, show
from benchrun.datatypes.views import Bar, Bars, Line, Passage, Table
from benchrun.renderers.layouts.components.blocks import (
    Browser,
    BrowserRow,
    Layout,
    Medium,
    PairPicker,
    RunAnswer,
    build_heading,
)
from benchrun.renderers.layouts.components.cells import (
    build_answer_cells,
    build_question_passages,
    excerpt_questions,
)
from benchrun.renderers.layouts.components.findings import build_finding_blocks
from benchrun.renderers.layouts.components.formatting import (
    format_case_count,
    format_interval,
    format_title_path,
    shorten_paths,
)
from benchrun.renderers.layouts.components.metrics import (
    build_footnotes,
    format_metric_label,
    select_metrics,
)
from benchrun.results.comparison import (
    MAX_REPLIES,
    CaseInRun,
    Comparison,
    Pair,
    SliceDifference,
    Standing,
    Suspect,
    select_case_metric,
)
from benchrun.results.migrations import get_compared_cases

# HTML lists no ids, because its browser has every case.
_MAX_CHANGED_IDS = {"terminal": 8, "markdown": 200, "html": 0}
_MAX_SLICE_VALUES = {"terminal": 6, "markdown": 100, "html": 100}
_MAX_SUSPECTS = {"terminal": 5, "markdown": 200}
_SLICE_COLUMNS = ["cases", "A", "B", "A - B", "95% interval", "adjusted p"]
_SIGNIFICANCE_LEVEL = 0.05
_MAX_PARTIAL_SHARE = 0.995  # a larger share would be rounded to 100%


def build_layout(result: Comparison, medium: Medium) -> Layout:
    if medium != "terminal":
        result = _shorten_run_names(result)
    benchmark = result.benchmark
    size = format_case_count(result.runs[0].counts, "group")
    has_two_runs = len(result.runs) == 2
    yield Line(f"{benchmark.name} {benchmark.version}: {len(result.runs)} runs compared", "title")
    yield Line(result.verdict, "strong")
    if has_two_runs:
        yield from _describe_dominant_slice(result, _get_sliced_pairs(result)[0])
    yield f"{size}, from {format_title_path(result.gold.path, medium)}"
    # A terminal has room for the differences of two runs, or else the ranks of more.
    if medium != "terminal" or not has_two_runs:
        yield from _build_leaderboard(result, medium)
    if has_two_runs:
        yield from _build_metric_differences(result, medium)
        yield from _build_two_run_slices(result, medium)
    elif medium != "terminal":
        yield from _build_pair_differences(result)
        yield from _build_multi_run_slices(result, medium)
    if result.case_metric:
        yield from _build_changed_cases(result, medium)
    elif medium == "html" and not has_two_runs and result.cases:
        yield Line("Cases", "heading")
    if medium == "html":
        yield from _build_case_browser(result)
    if result.suspects:
        yield from _build_suspects_section(result, medium)
    if result.findings:
        yield build_heading("Findings", medium)
        yield from build_finding_blocks(result.findings, max_per_check=20)
    if result.notice:
        yield Line(result.notice, "faint")


def _shorten_run_names(result: Comparison) -> Comparison:
    """Return a copy of `result` in which absolute paths in run names are shortened."""
    names = [run.name for run in result.runs]
    shortened = dict(zip(names, shorten_paths(names), strict=True))
    if list(shortened.values()) == names:
        return result

    longest_first = sorted(names, key=len, reverse=True)
    name_pattern = re.compile("|".join(re.escape(name) for name in longest_first))

    def shorten(text: str) -> str:
        return name_pattern.sub(lambda match: shortened[match[0]], text)

    findings = list(result.findings)
    for index, finding in enumerate(findings):
        path = shorten(finding.path) if finding.path else finding.path
        findings[index] = replace(finding, message=shorten(finding.message), path=path)

    leaderboard: list[Standing] = []
    for standing in result.leaderboard:
        tied_with = [shorten(name) for name in standing.tied_with]
        leaderboard.append(replace(standing, run=shorten(standing.run), tied_with=tied_with))

    suspects: list[Suspect] = []
    for suspect in result.suspects or []:
        agreeing = [shorten(name) for name in suspect.agreeing]
        suspects.append(replace(suspect, agreeing=agreeing))

    return replace(
        result,
        verdict=shorten(result.verdict),
        findings=findings,
        runs=[replace(run, name=shorten(run.name)) for run in result.runs],
        pairs=[replace(pair, a=shorten(pair.a), b=shorten(pair.b)) for pair in result.pairs],
        leaderboard=leaderboard,
        suspects=suspects,
    )


def _build_leaderboard(result: Comparison, medium: Medium) -> Layout:
    bounds = result.runs[0].metrics[result.metric].range
    bars = []
    rows = []
    for standing in result.leaderboard:
        ranks = "-".join(map(str, dict.fromkeys(standing.ranks)))
        tied = listing(standing.tied_with)
        note = f"Rank {ranks}; cannot be told apart from {tied}" if standing.tied_with else ""
        bars.append(
            Bar(f"{standing.rank}. {standing.run}", standing.value, standing.ci95, note, bounds)
        )
        rows.append(
            [ranks, standing.run, figure(standing.value), format_interval(standing.ci95), tied]
        )
    columns = ["rank", "run", result.metric, "95% interval", "cannot be told apart from"]
    yield build_heading("Leaderboard", medium)
    yield Table(columns, rows) if medium == "terminal" else Bars("run", result.metric, bars)
    if len(result.runs) > 2:
        yield Line("Ranks rest on paired tests at the 5% level, with Holm's adjustment.", "faint")


def _build_metric_differences(result: Comparison, medium: Medium) -> Layout:
    a, b = result.runs
    shown = {result.metric, *select_metrics(a.metrics, medium), *select_metrics(b.metrics, medium)}
    pairs = {pair.metric: pair for pair in result.pairs if pair.metric in shown}
    rows = []
    for name, pair in pairs.items():
        values = [figure(run.metrics[name].value) for run in result.runs]
        rows.append(
            [format_metric_label(name, a.metrics[name]), *values, *_format_test_cells(pair)]
        )

    yield build_heading("Differences", medium)
    yield f"A is {a.name}, and B is {b.name}."
    yield Table(["metric", "A", "B", "A - B", "stderr", "95% interval", "p"], rows)
    if any(a.metrics[name].better == "zero" for name in pairs):
        yield "Where 0 is best, the difference is |A| - |B|."
    remark = "The p-values are not adjusted for the number of metrics." if len(rows) > 1 else ""
    reasons = {name: pair.reason for name, pair in pairs.items()}
    yield from build_footnotes([a.metrics[name] for name in pairs], remark, reasons)


def _build_pair_differences(result: Comparison) -> Layout:
    pairs = (pair for pair in result.pairs if pair.metric == result.metric)
    rows = [
        [pair.a, pair.b, *_format_test_cells(pair), _format_p_value(pair.p_adjusted)]
        for pair in pairs
    ]
    yield Line("Differences", "heading")
    yield f"In {result.metric}. The JSON and CSV forms have every metric."
    yield Table(["A", "B", "A - B", "stderr", "95% interval", "p", "adjusted p"], rows)


def _format_test_cells(pair: Pair) -> list[str]:
    signed = _format_signed(pair.difference)
    return [signed, figure(pair.stderr), format_interval(pair.ci95), _format_p_value(pair.p_value)]


def _format_signed(difference: float | None) -> str:
    # Rounding keeps floating-point noise from showing as a difference, and + 0.0 removes a -0.0.
    if difference:
        difference = round(difference, 12) + 0.0
    if difference is not None and difference > 0:
        return f"+{figure(difference)}"
    return figure(difference)


def _format_p_value(value: float | None) -> str:
    if value is None:
        return "-"
    return format_p_value(value).removeprefix("= ").replace(" ", "")


def _get_sliced_pairs(result: Comparison) -> list[Pair]:
    """Return the pairs of the metric whose slices are shown. Only per-case metrics have tests."""
    metric = select_case_metric(result.runs[0].metrics, result.metric) or result.metric
    return [pair for pair in result.pairs if pair.metric == metric]


def _sort_slices(pair: Pair) -> list[tuple[str, SliceDifference]]:
    """Return the label and the difference of each slice value, by ascending p-value."""
    differences: list[tuple[str, SliceDifference]] = []
    for name, values in (pair.slices or {}).items():
        for value, difference in values.items():
            differences.append((f"{name} = {value}", difference))
    return sorted(differences, key=lambda item: (item[1].p_value is None, item[1].p_value))


def _is_significant(difference: SliceDifference) -> bool:
    return difference.p_adjusted is not None and difference.p_adjusted < _SIGNIFICANCE_LEVEL


def _describe_dominant_slice(result: Comparison, pair: Pair) -> Iterator[str]:
    """Describe a slice that has at most half of the cases and most of a significant difference."""
    is_significant = pair.p_adjusted is not None and pair.p_adjusted < _SIGNIFICANCE_LEVEL
    for name, difference in _sort_slices(pair):
        is_small = 2 * difference.n <= result.runs[0].counts.cases
        share = difference.share or 0
        if (is_significant or _is_significant(difference)) and is_small and share > 0.5:
            part = "All" if share > _MAX_PARTIAL_SHARE else f"{share:.0%}"
            yield (
                f"{part} of the gap in {pair.metric} is in {name}: "
                f"{figure(difference.a)} against {figure(difference.b)}, "
                f"in {counted(difference.n, 'case')}."
            )
            return


def _format_slice_cells(difference: SliceDifference) -> list[str]:
    tests = [format_interval(difference.ci95), _format_p_value(difference.p_adjusted)]
    return [
        f"{difference.n:,}",
        figure(difference.a),
        figure(difference.b),
        _format_signed(difference.difference),
        *tests,
    ]


def _build_two_run_slices(result: Comparison, medium: Medium) -> Layout:
    pair = _get_sliced_pairs(result)[0]
    slices = _sort_slices(pair)
    if not slices:
        return
    rows = [
        [name, *_format_slice_cells(difference)]
        for name, difference in slices[: _MAX_SLICE_VALUES[medium]]
    ]
    yield build_heading("Slices", medium)
    yield Table([f"{pair.metric} in", *_SLICE_COLUMNS], rows)
    remark = f"The p-values are adjusted for {counted(len(slices), 'slice')}."
    if all(difference.p_value is None for _, difference in slices):
        remark = "A test needs a mean over cases, both runs' cases, and two groups in the slice."
    if len(slices) > len(rows):
        remark += f" The JSON form has the other {len(slices) - len(rows):,}."
    yield Line(remark, "faint")


def _build_multi_run_slices(result: Comparison, medium: Medium) -> Layout:
    pairs = _get_sliced_pairs(result)
    differences: list[tuple[Pair, str, SliceDifference]] = []
    rows: list[list[str]] = []
    significant_rows: list[list[str]] = []
    for pair in pairs:
        for name, difference in _sort_slices(pair):
            row = [pair.a, pair.b, name, *_format_slice_cells(difference)]
            differences.append((pair, name, difference))
            rows.append(row)
            if _is_significant(difference):
                significant_rows.append(row)
    if not rows:
        return
    columns = ["run A", "run B", "slice", *_SLICE_COLUMNS]
    yield Line("Slices", "heading")
    yield f"In {pairs[0].metric}. The p-values are adjusted for the slices of each pair."
    if medium == "html":
        yield _build_slice_browser(differences, rows)
        return

    total = counted(len(rows), "difference")
    yield f"{len(significant_rows):,} of {total} are real. The JSON form has all."
    if significant_rows:
        yield Table(columns, significant_rows[: _MAX_SLICE_VALUES[medium]])


def _build_slice_browser(
    differences: list[tuple[Pair, str, SliceDifference]], rows: list[list[str]]
) -> Browser:
    """Return a browser of `rows`, the table rows of `differences`, with the slice column first."""
    browser_rows: list[BrowserRow] = []
    for (pair, name, difference), row in zip(differences, rows, strict=True):
        significance = "real" if _is_significant(difference) else "may be noise"
        tags = [[pair.a], [pair.b], [name], [significance]]
        browser_rows.append(BrowserRow([name, pair.a, pair.b, *row[3:]], tags))
    return Browser(
        noun="slices",
        columns=["slice", "run A", "run B", *_SLICE_COLUMNS],
        numeric=[3, 4, 5, 6],
        filters=["run A", "run B", "slice", "difference"],
        rows=browser_rows,
    )


def _build_changed_cases(result: Comparison, medium: Medium) -> Layout:
    a, b = (run.name for run in result.runs)
    limit = _MAX_CHANGED_IDS[medium]
    yield build_heading("Cases that changed", medium)
    yield f"By {result.case_metric}, going from {b} to {a}:"
    for change in ("fixed", "broken"):
        ids = [case.id for case in result.changes if case.change == change]
        listed = f": {listing(ids, limit)}" if ids and limit else ""
        yield Line(f"{len(ids):,} {change}{listed}", "item")


def _build_case_browser(result: Comparison) -> Layout:
    metric = select_case_metric(result.runs[0].metrics, result.metric)
    cases = [case for case in get_compared_cases(result) if _has_differing_values(case.runs)]
    if not (metric and cases):
        return
    has_questions = any(case.question for case in cases)
    filters = list(cases[0].slices)
    rows = []
    excerpts = excerpt_questions([case.question for case in cases])
    for case, excerpt in zip(cases, excerpts, strict=True):
        predictions = [run.predicted for run in case.runs]
        (gold, *answers), sides = build_answer_cells(result.answers, case.expected, *predictions)
        passages = build_question_passages(case.question)
        passages += [Passage(f"gold {side[0]}", side[1]) for side in sides or []]
        runs = _build_run_answers(case.runs, answers, sides or [])
        cells = [case.id, excerpt, gold] if has_questions else [case.id, gold]
        tags = [case.slices.get(name, []) for name in filters]
        rows.append(BrowserRow(cells, tags, passages=passages, runs=runs))

    yield "Only cases in which some two runs differ are listed, the widest gap first."
    if any(run.replies is None for case in cases for run in case.runs):
        yield f"The first {MAX_REPLIES:,} replies are kept. Each run's report has the others."
    yield Browser(
        noun="cases",
        columns=["case", "question", "gold"] if has_questions else ["case", "gold"],
        filters=filters,
        data_filters=list(range(len(filters))),
        rows=rows,
        picker=PairPicker(
            runs=[run.name for run in result.runs],
            metric=metric,
            lower_is_better=result.runs[0].metrics[metric].better == "lower",
            zero_is_best=result.runs[0].metrics[metric].better == "zero",
            remarks=list(_iter_pair_remarks(result)) if len(result.runs) > 2 else [],
        ),
    )


def _has_differing_values(runs: list[CaseInRun]) -> bool:
    return len({run.value for run in runs}) > 1


def _build_run_answers(
    runs: list[CaseInRun], answers: list[str], sides: list[list[str]]
) -> list[RunAnswer]:
    """Return each run's answer. A side is a field name, gold's value, and each run's value."""
    run_answers: list[RunAnswer] = []
    for index, (run, answer) in enumerate(zip(runs, answers, strict=True)):
        passages = [Passage(side[0], side[2 + index]) for side in sides]
        if not passages:
            passages.append(Passage("answer", answer))
        if run.notes:
            passages.append(Passage("notes", "\n".join(run.notes)))
        for reply in run.replies or []:
            passages.append(Passage("reply", reply))
        run_answers.append(RunAnswer(run.value, answer, passages))
    return run_answers


def _iter_pair_remarks(result: Comparison) -> Iterator[tuple[int, int, str]]:
    run_indexes = {run.name: index for index, run in enumerate(result.runs)}
    gaps = {
        (pair.a, pair.b): _describe_dominant_slice(result, pair)
        for pair in _get_sliced_pairs(result)
    }
    for pair in result.pairs:
        if pair.metric != result.metric:
            continue
        signed, _, ci95, _ = _format_test_cells(pair)
        text = (
            f"{pair.a} minus {pair.b} is {signed} in {pair.metric} "
            f"(95% interval {ci95}, adjusted p {_format_p_value(pair.p_adjusted)})."
        )
        remark = " ".join([text, *gaps.get((pair.a, pair.b), [])])
        yield run_indexes[pair.a], run_indexes[pair.b], remark


def _build_suspects_section(result: Comparison, medium: Medium) -> Layout:
    suspects = result.suspects or []
    count = counted(len({suspect.case for suspect in suspects}), "case")
    yield build_heading("Suspect labels", medium)
    yield f"In {count}, most runs agree on an answer that is not gold's. These are leads to review."
    columns = ["case", "gold", "their answer", "runs"]
    rows = [
        [
            suspect.case,
            show(suspect.gold),
            show(suspect.answer),
            f"{suspect.runs} of {len(result.runs)}",
        ]
        for suspect in suspects
    ]
    if medium == "html":
        yield _build_suspects_browser(result, columns, rows)
        return

    yield Table(columns, rows[: _MAX_SUSPECTS[medium]])
    omitted_count = len(rows) - _MAX_SUSPECTS[medium]
    if omitted_count > 0:
        yield Line(f"The HTML and JSON forms have the other {omitted_count:,}.", "faint")


def _build_suspects_browser(
    result: Comparison, columns: list[str], rows: list[list[str]]
) -> Browser:
    """Return a browser that adds each suspect's question and replies to its table row."""
    suspects = result.suspects or []
    cases = {case.id: case for case in result.cases or []}
    questions = [
        cases[suspect.case].question if suspect.case in cases else {} for suspect in suspects
    ]
    browser_rows = []
    for suspect, row, question, excerpt in zip(
        suspects, rows, questions, excerpt_questions(questions), strict=True
    ):
        passages = build_question_passages(question)
        passages.append(Passage("runs that agree", "\n".join(suspect.agreeing)))
        case_runs = cases[suspect.case].runs if question else []
        for info, run in zip(result.runs, case_runs, strict=False):
            passages += [Passage(f"{info.name}: reply", reply) for reply in run.replies or []]
        browser_rows.append(BrowserRow([row[0], excerpt, *row[1:]], [row[-1:]], passages=passages))

    return Browser(
        noun="suspects",
        columns=["case", "question", *columns[1:]],
        filters=["runs"],
        rows=browser_rows,
    )
