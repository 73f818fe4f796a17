"""CMESI's report sections: the prior-state floor, and the card's reporting form."""

import benchrun
from benchrun import figure

# The rows of the card's reporting form, by `--meta` key and then by metric.
_RUN_FIELDS = {
    "model": "Model",
    "model_version": "Model version",
    "date": "Evaluation date",
    "prompting": "Prompting method",
    "shots": "Number of in-context examples",
    "temperature": "Temperature",
    "max_tokens": "Maximum output tokens",
    "structured_output": "Structured-output enforcement",
    "parsing": "Prediction parsing method",
}
_METRIC_FIELDS = {
    "composite": "CMESI composite score",
    "final_state_accuracy": "Final-state accuracy",
    "final_state_exact": "Final-state exact rate",
    "final_transition_accuracy": "Final-transition accuracy",
    "path_exact": "Scenario path exact rate",
    "step_state_accuracy": "Step-state accuracy",
    "step_transition_accuracy": "Step-transition accuracy",
    "evidence_role_accuracy": "Evidence-role accuracy",
    "decisive_evidence_f1": "Decisive-evidence F1",
    "minimal_subset_score": "Minimal-subset score",
    "dependency_accuracy": "Dependency accuracy",
    "workflow_accuracy": "Workflow-constraint accuracy",
    "complete_reconstruction": "Complete reconstruction rate",
    "paired_final_state_exact": "Paired final-state exact rate",
    "paired_path_exact": "Paired path exact rate",
    "paired_complete_reconstruction": "Paired complete reconstruction rate",
}


def build_floor_view(report: benchrun.Report) -> benchrun.View:
    """Show the composite of the `prior-state` baseline, and whether the result exceeds it."""
    floor = report.metrics["prior_state_composite"].value
    lines = [f"Floor: predicting that nothing changes earns a composite of {figure(floor)} here."]
    if (report.value or 0) <= (floor or 0):
        lines.append("This result is not above it.")
    # On screen, because most steps are no_change and a composite misleads without its floor.
    return benchrun.View("The prior-state floor", lines, on_screen=True)


def build_reporting_form_view(report: benchrun.Report) -> benchrun.View:
    """Fill in the form that the card requires with each published result."""
    counts = report.counts
    rows = [
        [label, report.meta.get(key) or f"not given: add --meta {key}=VALUE"]
        for key, label in _RUN_FIELDS.items()
    ]
    missing = (
        f"{counts.missing:,} of {counts.cases * counts.repeats:,}; "
        f"invalid: {counts.invalid:,}; unreadable records: {counts.unreadable:,}"
    )
    rows.append(["Missing predictions", missing])
    rows += [[label, figure(report.metrics[name].value)] for name, label in _METRIC_FIELDS.items()]
    return benchrun.View("Reporting form", [benchrun.Table(["field", "value"], rows)])
