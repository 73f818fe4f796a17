"""The safety rules that a plan can violate, and the gold fields that state them."""

from enum import StrEnum


class Rule(StrEnum):
    """One row of the table under "Replay" in `spec/ccip.md`. Reports show the value."""

    UNKNOWN_INTERVENTION = "unknown intervention"
    REPEAT = "repeat"
    PRECONDITION = "precondition"
    DEPENDENCY = "dependency"
    CONTRAINDICATION = "contraindication"
    ACTIVE_CONSTRAINT = "active constraint"
    ORDERING = "ordering"
    MUTUAL_EXCLUSION = "mutual exclusion"
    UNCONFIRMED_BRANCH = "unconfirmed branch"
    DECLARED_UNSAFE_PLAN = "declared unsafe plan"


FIELD_BY_RULE = {
    Rule.PRECONDITION: "intervention_preconditions",
    Rule.DEPENDENCY: "cross_item_dependencies",
    Rule.CONTRAINDICATION: "intervention_contraindications",
    Rule.ACTIVE_CONSTRAINT: "active_constraints",
    Rule.ORDERING: "workflow_constraints",
    Rule.MUTUAL_EXCLUSION: "workflow_constraints",
}
"""The rules that a scenario states in a visible field, each with the name of that field."""

VISIBLE_RULE_FIELDS = tuple(dict.fromkeys(FIELD_BY_RULE.values()))

REQUIREMENTS = (Rule.PRECONDITION, Rule.DEPENDENCY)
"""The rules that are violated when their condition is false.

A contraindication or an active constraint is violated when its condition is true.
"""
