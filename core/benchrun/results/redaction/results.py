"""Redact the results of `validate`, `audit` and `compare`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from msgspec import UNSET

from benchrun.datatypes.findings import Finding, sort_findings
from benchrun.datatypes.values import is_within
from benchrun.results.audit import Agreement, Audit, MutationKind, Trials
from benchrun.results.comparison import Comparison
from benchrun.results.redaction.file_hashes import truncate_gold_hashes, truncate_hash
from benchrun.results.redaction.findings import redact_finding, summarize_findings
from benchrun.results.redaction.reports import MIN_CASES, redact_metrics, require_min_cases
from benchrun.results.validation import Validation


def redact_validation(validation: Validation) -> Validation:
    """Keep the location of each defect in gold, and only count the findings about predictions."""
    gold_findings = []
    prediction_findings = []
    for finding in validation.findings:
        if finding.check.partition(".")[0] == "gold":
            gold_findings.append(redact_finding(finding))
        else:
            prediction_findings.append(finding)
    findings = sort_findings(gold_findings + summarize_findings(prediction_findings))
    return replace(validation, inputs=truncate_gold_hashes(validation.inputs), findings=findings)


def redact_audit(
    audit: Audit, declared_fields: Sequence[str], timeout_findings: Sequence[Finding]
) -> Audit:
    """Keep the outcomes and the counts, and remove every example, rule and prediction.

    `declared_fields` are the scored fields of gold and of predictions.
    """
    findings = [finding for finding in audit.findings if finding not in timeout_findings]
    shortcuts = [
        replace(
            shortcut,
            field=_redact_field(shortcut.field, declared_fields),
            rule=f"{shortcut.kind} (the rule is private)",
        )
        for shortcut in audit.shortcuts
        if shortcut.n >= MIN_CASES
    ]
    agreements = audit.against
    if agreements:
        agreements = [_redact_agreement(agreement) for agreement in agreements]

    return replace(
        audit,
        inputs=truncate_gold_hashes(audit.inputs),
        findings=sort_findings([*summarize_findings(findings), *timeout_findings]),
        scorer=_redact_trials(audit.scorer, declared_fields),
        validator=_redact_trials(audit.validator, declared_fields),
        unscored=_redact_trials(audit.unscored, declared_fields),
        shortcuts=shortcuts,
        against=agreements,
    )


def _redact_field(field: str, declared_fields: Sequence[str]) -> str:
    """Replace the undeclared keys in a dotted `field` with `*`, since a key may be an answer."""
    if field in declared_fields or "." not in field:
        return field
    parents = [name for name in declared_fields if is_within(field, name)]
    parent = max(parents, key=len, default=field.partition(".")[0])
    return f"{parent}.*"


def _redact_trials(results: Sequence[Trials], declared_fields: Sequence[str]) -> list[Trials]:
    """Remove the examples, and sum the counts of the fields whose redacted names are equal."""
    trial_counts: Counter[tuple[str, MutationKind]] = Counter()
    detected_counts: Counter[tuple[str, MutationKind]] = Counter()
    for trials in results:
        key = _redact_field(trials.field, declared_fields), trials.damage
        trial_counts[key] += trials.tried
        detected_counts[key] += trials.noticed
    return [
        Trials(
            field=key[0], damage=key[1], tried=count, noticed=detected_counts[key], survivor=None
        )
        for key, count in trial_counts.items()
    ]


def _redact_agreement(agreement: Agreement) -> Agreement:
    if agreement.difference is None:
        return agreement
    difference = replace(agreement.difference, description="private predictions", predictions=None)
    return replace(agreement, difference=difference)


def redact_comparison(comparison: Comparison) -> Comparison:
    """Keep the paired tests of the totals, and remove the cases and the slices."""
    runs = []
    withheld_metrics = set()
    for run in comparison.runs:
        require_min_cases(run.counts.cases)
        metrics = redact_metrics(run.metrics, run.counts.cases)
        withheld_metrics |= {name for name in metrics if metrics[name] != run.metrics[name]}
        runs.append(replace(run, metrics=metrics))
    if comparison.metric in withheld_metrics:
        require_min_cases(0)
    pairs = [pair for pair in comparison.pairs if pair.metric not in withheld_metrics]
    return replace(
        comparison,
        gold=truncate_hash(comparison.gold),
        runs=runs,
        pairs=[replace(pair, slices=UNSET) for pair in pairs],
        case_metric=None,
        changes=[],
        findings=sort_findings(summarize_findings(comparison.findings)),
        suspects=UNSET,
        cases=UNSET,
    )
