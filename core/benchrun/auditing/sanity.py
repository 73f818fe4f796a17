"""Sanity checks that every scorer must pass.

The oracle scores best, a blank scores worst, omitting answers is not rewarded, and results are
deterministic.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchrun.api.records import build_prediction_rows, template
from benchrun.api.score import score
from benchrun.auditing.harness import Harness, MetricValues, ScoredCase, group_cases
from benchrun.auditing.time_limit import TimeLimit
from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.plugin import PluginLike
from benchrun.datatypes.findings import BenchrunError, DataError, Finding, PluginError
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, as_text, figure, listing
from benchrun.hooks.extensions import get_extension_arguments
from benchrun.output.writing import write_output
from benchrun.readers.python_values import to_json
from benchrun.readers.sources import get_source_arguments, open_source
from benchrun.releases.self_checks import check_oracle_scores
from benchrun.validation.gold import Gold

_ROUNDING_TOLERANCE = 1e-9
"""A smaller difference between two metric values is floating-point error."""
_PERFECT_SCORE_TOLERANCE = 1e-4
"""Covers a metric that adds a small epsilon to its denominator."""
_MIN_PROCESS_SECONDS = 10  # a subprocess needs time to start, even past the deadline


class SanityChecks:
    """The checks `audit.oracle`, `audit.blank`, `audit.missing` and `audit.repeat`.

    Where possible, they use files and the public commands, as a user's predictions would.
    """

    def __init__(self, plugin: PluginLike, harness: Harness, cases: Sequence[Case]) -> None:
        self._plugin = plugin
        self._harness = harness
        self._job = harness.job
        self._cases = cases
        self._gold = self._build_gold_subset(cases, len(cases))

    def _build_gold_subset(self, cases: Iterable[Case], count: int) -> Gold:
        """Return `cases`, about `count` of them, as a gold dataset, or else all of gold."""
        full_gold = self._harness.gold
        # Only the plugin's loader knows the layout of its files, so they cannot be subset.
        if count >= len(full_gold) or self._job.plugin.implements("benchrun_load"):
            return full_gold
        sample = open_source((self._harness.make_gold_record(case).data for case in cases), "gold")
        return load_valid_gold(self._job, replace(sample, name=full_gold.source.name))

    def check_oracle(self, cases: Iterable[Case], count: int) -> Iterator[Finding]:
        """Fail unless the reference answers to these cases, about `count` of them, score best."""
        for finding in check_oracle_scores(
            self._plugin, self._job, self._build_gold_subset(cases, count)
        ):
            if finding.case is not None:  # report its line in the user's file, not in the sample
                finding = self._harness.gold.locate(replace(finding, path=None), finding.case)
            yield replace(finding, check="audit.oracle")

    def check_blank(self) -> Iterator[Finding]:
        """Fail unless the blank template is rejected, or is worst in every metric."""
        gold = self._gold.source
        options = self._job.context.options
        for reason in self._harness.grading.unavailable.values():
            yield Finding(check="audit.blank", severity="skipped", message=reason)
            return
        try:
            blanks = template(self._plugin, gold, options=options, show_private=True)
            report = score(
                self._plugin,
                gold,
                blanks,
                options=options,
                case_details=False,
                grades=self._job.grading.directory,
                grader_settings=self._job.grading.settings,
                show_private=True,
            )
        except DataError:
            return
        except PluginError as error:
            yield Finding(check="audit.blank", message=f"on a blank template, {error.message}")
            return
        for name, metric in self._job.benchmark.metrics.items():
            value = report.metrics[name].value
            worst = metric.worst
            if value is not None and worst is not None and abs(value - worst) > _ROUNDING_TOLERANCE:
                message = f"a blank template gets {name} {figure(value)}; expected {worst}"
                yield Finding(check="audit.blank", message=message)

    def check_missing(self, wrong_answers: Mapping[str, Data]) -> Iterator[Finding]:
        """Fail a metric that a model could make perfect by omitting its wrong answers.

        A smaller increase passes, since a published definition may allow one: in a plugin's own
        macro-F1, a wrong answer may count against two classes and a missing one against one.
        """
        harness = self._harness
        groups = list(group_cases(self._cases).values())
        # Fail only half of the groups, so that pair and group metrics stay above their minimum.
        cases_to_fail = [case for group in groups[::2] for case in group]
        if len(groups) == 1:
            cases_to_fail = cases_to_fail[::2]

        wrong = {}
        for case, other in zip(cases_to_fail, reversed(self._cases), strict=False):
            answers = wrong_answers.get(case.id) or harness.get_oracle_answers(other)
            if self._score(case, answers):
                wrong[case.id] = answers

        perfect = self._compute_metrics({})
        before = self._compute_metrics(wrong)
        for label, empty_answers in (("missing", None), ("blank", {})):
            after = self._compute_metrics(dict.fromkeys(wrong, empty_answers))
            gains = harness.compute_gains(before, after)
            for name, gain_over_perfect in harness.compute_gains(perfect, after).items():
                is_rewarded = (
                    gains.get(name, 0) > _ROUNDING_TOLERANCE
                    and gain_over_perfect > -_PERFECT_SCORE_TOLERANCE
                )
                if is_rewarded and not self._job.benchmark.metrics[name].answered_only:
                    message = (
                        f"{name} improves from {figure(before[name])} to {figure(after[name])} "
                        f"when the wrong predictions are {label}; count a missing or invalid one "
                        "as wrong, or declare `answered_only: true`"
                    )
                    yield Finding(check="audit.missing", message=message)

    def _compute_metrics(self, answers: Mapping[str, Data | None]) -> MetricValues:
        """Compute the metrics with `answers` overriding the oracle's, or {} if any is rejected."""
        oracle = self._harness.get_oracle_answers
        scored = [self._score(case, answers.get(case.id, oracle(case))) for case in self._cases]
        accepted = [scored_case for scored_case in scored if scored_case is not None]
        if len(accepted) < len(scored):
            return {}
        return self._harness.compute_metrics(accepted)

    def _score(self, case: Case, answers: Data | None) -> ScoredCase | None:
        try:
            scored = self._harness.score(case, answers)
        except BenchrunError:  # other checks report rejections and crashes
            return None
        return None if scored.errors else scored

    def check_repeat(
        self, wrong_answers: Mapping[str, Data], time_limit: TimeLimit
    ) -> Iterator[Finding]:
        """Fail if a result changes with the order of cases, the process or the hash seed.

        It uses wrong answers where it has them, because they reach more of a scorer's code.
        """
        harness = self._harness

        def get_answers(case: Case) -> Data:
            return wrong_answers.get(case.id) or harness.get_oracle_answers(case)

        def score_case(case: Case) -> object:
            outcome = harness.score(case, get_answers(case)).outcome
            return outcome.values, outcome.get_all_notes()

        first_results = {case.id: score_case(case) for case in self._cases}
        second_results = {case.id: score_case(case) for case in reversed(self._cases)}
        unstable_ids = [
            case_id
            for case_id in first_results
            if first_results[case_id] != second_results[case_id]
        ]
        if unstable_ids:
            message = (
                f"the same answers scored differently a second time, in {listing(unstable_ids, 4)}"
            )
            yield Finding(check="audit.repeat", message=message)
            return

        numbered = enumerate(self._gold.read_cases(), 1)
        rows = [
            build_prediction_rows(self._job, get_answers(case), case, row) for row, case in numbered
        ]
        yield from self._compare_subprocess_reports(rows, time_limit)

    def _compare_subprocess_reports(
        self, rows: list[list[Data]], time_limit: TimeLimit
    ) -> Iterator[Finding]:
        """Score `rows` in two processes that differ in row order and hash seed, and compare."""
        try:
            with self._prepare_plugin_argument() as plugin:
                first_report = self._score_in_subprocess(plugin, rows, "1", time_limit)
                second_report = self._score_in_subprocess(plugin, rows[::-1], "2", time_limit)
        except subprocess.TimeoutExpired:
            time_limit.record_timeout("audit.repeat", "while scoring in a subprocess")
        except subprocess.CalledProcessError as error:
            reason = " ".join(error.stderr.decode(errors="replace").split())[:300]
            message = f"scoring failed in a subprocess: {reason}"
            yield Finding(check="audit.repeat", severity="skipped", message=message)
        else:
            differing_keys = [
                key for key in first_report if first_report[key] != second_report[key]
            ]
            if differing_keys:
                message = (
                    f"the report's {listing(differing_keys)} change with the process, "
                    "the order of the predictions or the hash seed; "
                    "look for randomness, clock reads or set iteration"
                )
                yield Finding(check="audit.repeat", message=message)

    @contextmanager
    def _prepare_plugin_argument(self) -> Iterator[str | Path]:
        """Yield the `--plugin` value for a subprocess. A dict is written to a temporary file."""
        if isinstance(self._plugin, str):
            yield self._plugin
        elif isinstance(self._plugin, Mapping):
            schemas = {role: path.resolve() for role, path in self._job.benchmark.schemas.items()}
            declaration = {key: value for key, value in self._plugin.items() if key != "example"}
            with tempfile.TemporaryDirectory(prefix="benchrun-") as directory:
                file = Path(directory, "benchmark.yaml")
                write_output(str(file), [to_json(declaration | {"schemas": schemas})])
                yield file
        else:
            yield Path(self._plugin).resolve()

    def _score_in_subprocess(
        self, plugin: str | Path, rows: list[list[Data]], seed: str, time_limit: TimeLimit
    ) -> Data:
        """Score with `seed` as PYTHONHASHSEED. Return the report without order-dependent keys."""
        command = [sys.executable, "-P", "-m", "benchrun", "score", f"--plugin={plugin}"]
        command += [f"--gold={argument}" for argument in get_source_arguments(self._gold.source)]
        command += ["--predictions=-", "--output=-"]
        for key, value in self._job.context.options.items():
            command.append(f"--set={key}={as_text(value)}")
        grading = self._job.grading
        command.append(f"--grades={grading.directory}")
        for key, setting in grading.settings.items():
            command.append(f"--grader-setting={key}={to_json(setting)}")
        command += [f"--extension={name}" for name in get_extension_arguments()]

        lines = "".join(to_json(row) + "\n" for case_rows in rows for row in case_rows).encode()
        env = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        timeout = max(time_limit.get_remaining_seconds(), _MIN_PROCESS_SECONDS)
        output = subprocess.check_output(
            command, input=lines, stderr=subprocess.PIPE, env=env, timeout=timeout
        )
        report: Data = json.loads(output)
        report["findings"] = [(finding["check"], finding["case"]) for finding in report["findings"]]
        return report | {"inputs": None}
