"""The card's labels: states by item type, transitions, evidence roles and evidence quality."""


def split_labels(text: str) -> frozenset[str]:
    """Split whitespace-separated names into a set of labels."""
    return frozenset(text.split())


_CONSTRAINT_STATES = split_labels("""
    inactive active_suspected active_confirmed questioned downgraded resolved superseded historical
""")
_MONITORING_STATES = split_labels("""
    inactive pending requested scheduled performed active_suspected active_confirmed questioned
    resolved cancelled historical
""")

STATES_BY_TYPE = {
    "diagnosis": _CONSTRAINT_STATES | {"ruled_out"},
    "investigation": split_labels("""
        inactive not_requested requested pending scheduled performed technically_limited
        inconclusive repeat_required repeated cancelled resolved superseded
    """),
    "treatment": split_labels("""
        inactive planned questioned withheld initiated active_confirmed paused resumed switched
        escalated deescalated completed discontinued historical resolved
    """),
    "referral": split_labels("""
        inactive requested pending scheduled active_confirmed escalated deescalated switched
        cancelled resolved
    """),
    "constraint": _CONSTRAINT_STATES,
    "adverse_effect": _CONSTRAINT_STATES,
    # The card does not give this type's exact name, so both likely spellings are accepted.
    "monitoring": _MONITORING_STATES,
    "monitoring_process": _MONITORING_STATES,
}
STATES = frozenset[str]().union(*STATES_BY_TYPE.values())
HYPOTHESIS_TYPES = split_labels("diagnosis constraint adverse_effect")
"""The item types that evidence confirms or questions. The other types are actions."""

NO_CHANGE = "no_change"
TRANSITIONS = split_labels("""
    no_change suspect confirm reconfirm question downgrade rule_out reactivate resolve supersede
    request schedule perform mark_limited mark_inconclusive require_repeat repeat cancel plan
    withhold initiate pause resume switch escalate deescalate complete discontinue mark_historical
    deactivate
""")

IRRELEVANT = "irrelevant"
ROLES = split_labels("""
    supports confirms reconfirms weakens contradicts questions excludes supersedes restores_support
    initiates_process advances_process limits_process requires_repeat cancels_process
    resolves_process reinterprets_prior_evidence supports_escalation supports_deescalation
    supports_withholding supports_resumption insufficient irrelevant
""")

QUALITY_DIMENSIONS = (
    "directness",
    "technical_adequacy",
    "specificity",
    "source_reliability",
    "temporal_relevance",
)
QUALITY_VALUES = ("low", "moderate", "high", "not_applicable")
