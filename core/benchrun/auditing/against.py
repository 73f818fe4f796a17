"""The check `audit.against`: differential testing of the benchmark against another scorer."""

import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchrun.api.score import score
from benchrun.auditing.counterparts import Match, Matcher
from benchrun.auditing.external_scorer import (
    ExternalScorer,
    NoScoreError,
    ScorerTimeoutError,
    format_json_path,
)
from benchrun.auditing.harness import Harness
from benchrun.auditing.pairing import FileScores, Pairing
from benchrun.auditing.probes import Probe, ProbeGenerator
from benchrun.auditing.time_limit import TimeLimit
from benchrun.benchmarks.plugin import PluginLike
from benchrun.datatypes.findings import DataError, Finding, PluginError, Severity, UsageError
from benchrun.datatypes.records import get_shards
from benchrun.datatypes.values import (
    counted,
    format_unknown_name,
    hash_content,
    replace_non_finite,
    show,
)
from benchrun.output.data_files import serialize_records
from benchrun.output.guard import choose_free_path
from benchrun.output.progress import track_progress
from benchrun.output.writing import check_targets, write_output
from benchrun.readers.sources import PathLike
from benchrun.results.audit import Agreement, Difference

AGAINST_CHECK = "audit.against"
_MAX_REPORTED_ROWS = 1000
"""The result omits the predictions of a difference that has more rows."""
_PROBE_TIME_FRACTION = 0.7
"""The fraction of the remaining time for the probes. The rest is for shrinking differences."""
_MIN_TIMEOUT_SECONDS = 10
_TIMEOUT_FACTOR = 10
"""A call times out after this multiple of the first call's duration."""


class ScorerComparison:
    """Scores the same prediction files with benchrun and with an external scorer."""

    def __init__(
        self,
        plugin: PluginLike,
        harness: Harness,
        external_scorer: ExternalScorer,
        seed: int,
        time_limit: TimeLimit,
    ) -> None:
        self.findings: list[Finding] = []
        self._plugin = plugin
        self._harness = harness
        self._external_scorer = external_scorer
        self._time_limit = time_limit
        self._probes = ProbeGenerator(harness, seed)
        source = harness.gold.source
        # A `#` path is benchrun syntax, so the external scorer gets only the file path.
        self._gold_files = list(dict.fromkeys(shard.path for shard in get_shards(source)))
        self._timeout = time_limit.seconds
        self._scored: list[tuple[Probe, FileScores]] = []
        self._outcomes: dict[str, FileScores | NoScoreError] = {}
        """Cached results, keyed by the content hash of each probe."""

    def run(self, output_directory: PathLike | None) -> list[Agreement]:
        """Return each metric's agreement. Save files that reproduce differences, if requested."""
        start_time = time.monotonic()
        oracle_outcome = self._score_cached(self._probes.oracle)
        if isinstance(oracle_outcome, NoScoreError):
            self._add_finding("error", f"cannot compare the oracle's answers: {oracle_outcome}")
            return []
        scaled_duration = _TIMEOUT_FACTOR * (time.monotonic() - start_time)
        self._timeout = min(self._time_limit.seconds, max(_MIN_TIMEOUT_SECONDS, scaled_duration))
        self._check_metric_paths(oracle_outcome)
        self._score_all_probes()

        benchmark = self._harness.job.benchmark
        scores = [scores for _, scores in self._scored]
        metric_paths = self._external_scorer.metric_paths
        matcher = Matcher(list(benchmark.metrics), benchmark.primary, scores, metric_paths)
        matches = matcher.match_metrics()
        if self._time_limit.findings:
            # A probe that did not run might have shown a difference, or a counterpart.
            for metric, match in matches.items():
                if match.status != "differs":
                    matches[metric] = Match("inconclusive", match.pairing)
        if all(match.status == "no counterpart" for match in matches.values()):
            self._add_finding("warning", "no metric has a counterpart, so no metric was verified")
        return [
            self._build_agreement(metric, match, output_directory)
            for metric, match in matches.items()
        ]

    def _check_metric_paths(self, oracle_scores: FileScores) -> None:
        """Raise `UsageError` if a path from `--map` is not in the external scorer's output."""
        known_paths = [format_json_path(path) for path in oracle_scores.external]
        for metric, path in self._external_scorer.metric_paths.items():
            if path not in known_paths:
                message = format_unknown_name("path", path, known_paths)
                raise UsageError(f"--map {metric}: in the --against scorer's output, {message}")

    def _score_all_probes(self) -> None:
        errors_by_kind: dict[str, list[NoScoreError]] = defaultdict(list)
        probes = track_progress(self._probes, "Comparing scorers")
        for probe in self._time_limit.iterate(probes, AGAINST_CHECK, _PROBE_TIME_FRACTION):
            earlier_errors = errors_by_kind.get(probe.kind, [])
            if any(isinstance(error, ScorerTimeoutError) for error in earlier_errors):
                continue  # this kind of probe has already timed out
            outcome = self._score_cached(probe)
            if isinstance(outcome, NoScoreError) and outcome not in errors_by_kind[probe.kind]:
                errors_by_kind[probe.kind].append(outcome)

        if not self._time_limit.findings and not self._time_limit.get_remaining_seconds():
            self._time_limit.record_timeout(AGAINST_CHECK, "during the last trial")

        for kind, errors in errors_by_kind.items():
            # A scorer may reject such a file, but it must not hang.
            severity: Severity = "warning" if isinstance(errors[-1], ScorerTimeoutError) else "note"
            files = counted(len(errors), "file")
            self._add_finding(severity, f"{files} with {kind} could not be compared: {errors[-1]}")

    def _score_cached(self, probe: Probe) -> FileScores | NoScoreError:
        """Score `probe` at most once, and return its scores or its error."""
        key = hash_content(sorted(probe.answers.items()))
        if key not in self._outcomes:
            try:
                scores = self._score(probe)
                self._outcomes[key] = scores
                self._scored.append((probe, scores))
            except NoScoreError as error:
                self._outcomes[key] = error
        return self._outcomes[key]

    def _score(self, probe: Probe) -> FileScores:
        gold = self._harness.gold.source
        options = self._harness.job.context.options
        with tempfile.TemporaryDirectory(
            prefix="benchrun-", ignore_cleanup_errors=True
        ) as directory:
            file = Path(directory, f"predictions.{self._external_scorer.format}")
            try:
                self._write_predictions(probe, file)
                report = score(
                    self._plugin, gold, file, options=options, case_details=False, show_private=True
                )
            except (DataError, PluginError) as error:
                first_message = error.findings[0].message if error.findings else error.message
                reason = first_message.replace(str(file), file.name)
                raise NoScoreError(f"benchrun failed to score the file: {reason}") from error
            try:
                external_values = self._external_scorer.score(self._gold_files, file, self._timeout)
            except NoScoreError as error:
                message = f"the --against scorer {error}"
                if error.last_line and self._harness.may_quote:
                    message += f", and its last line was {show(error.last_line, 300)}"
                raise type(error)(message) from None
        metric_values = {name: metric.value for name, metric in report.metrics.items()}
        return FileScores(metric_values, external_values, self._probes.is_complete(probe))

    def _write_predictions(self, probe: Probe, file: Path) -> None:
        write_output(
            str(file),
            serialize_records(self._probes.build_rows(probe), self._external_scorer.format),
        )

    def _build_agreement(
        self, metric: str, match: Match, output_directory: PathLike | None
    ) -> Agreement:
        pairing = match.pairing
        if pairing is None:
            if match.note:
                severity: Severity = "warning" if match.is_suspicious else "note"
                self._add_finding(severity, f"{metric} has no counterpart: {match.note}")
            return Agreement(metric=metric, verdict=match.status)
        if match.note:
            self._add_finding("warning", f"{metric}: {match.note}")
        difference = None
        if match.status == "differs":
            difference = self._build_difference(pairing, output_directory)
            counterpart = pairing.series.name
            if pairing.scale == 100:
                counterpart += " (%)"
            self._add_finding("error", f"{metric} differs from {counterpart}: {difference}")
        return Agreement(
            metric=metric,
            verdict=match.status,
            counterpart=pairing.series.name,
            scale=pairing.scale,
            files=len(pairing.compared_scores),
            difference=difference,
        )

    def _build_difference(self, pairing: Pairing, output_directory: PathLike | None) -> Difference:
        probe, scores = self._shrink_difference(pairing)
        saved_path = None
        if output_directory is not None:
            stem = re.sub(r"[^\w@+-]", "_", pairing.metric)
            format = self._external_scorer.format
            text = "".join(serialize_records(self._probes.build_rows(probe), format))
            saved_path = choose_free_path(Path(output_directory, f"{stem}.{format}"), text)
            check_targets([saved_path], self._gold_files)
            write_output(saved_path, [text])
        rows = self._probes.build_rows(probe)
        metric_value, external_value = pairing.get_values(scores)
        return Difference(
            ours=metric_value,
            theirs=external_value,
            description=self._probes.describe(probe),
            predictions=replace_non_finite(rows) if len(rows) <= _MAX_REPORTED_ROWS else None,
            saved=saved_path,
        )

    def _shrink_difference(self, pairing: Pairing) -> tuple[Probe, FileScores]:
        """Return the smallest probe, of all scored so far, on which `pairing` differs."""

        def rank(scored_probe: tuple[Probe, FileScores]) -> tuple[bool, tuple[int, int]]:
            probe, scores = scored_probe
            # Prefer a difference between two numbers to one between a number and a null.
            has_null = None in pairing.get_values(scores)
            return has_null, self._probes.get_size(probe)

        def find_smallest() -> tuple[Probe, FileScores]:
            differing: list[tuple[Probe, FileScores]] = []
            for probe, scores in self._scored:
                if pairing.differs_on(scores):
                    differing.append((probe, scores))
            return min(differing, key=rank)

        probe, scores = find_smallest()
        has_null = None in pairing.get_values(scores)

        def reproduces_difference(probe: Probe) -> bool:
            if not self._time_limit.get_remaining_seconds():
                return False
            outcome = self._score_cached(probe)
            if isinstance(outcome, NoScoreError) or not pairing.differs_on(outcome):
                return False
            return has_null or None not in pairing.get_values(outcome)

        if not all(scores.is_complete for _, scores in self._scored):  # both accept partial files
            probe = self._probes.minimize_cases(probe, reproduces_difference)
        self._probes.minimize_incorrect_answers(probe, reproduces_difference)
        if not self._time_limit.get_remaining_seconds():
            self._time_limit.record_timeout(
                AGAINST_CHECK, "before the smallest difference was found"
            )
        return find_smallest()

    def _add_finding(self, severity: Severity, message: str) -> None:
        self.findings.append(Finding(check=AGAINST_CHECK, severity=severity, message=message))
