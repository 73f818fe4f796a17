"""Keyword sets that interpret a key name where the values are ambiguous.

Nested shapes are read by value. The words of a key are used only to determine a direction, to
choose between two interpretations, or to leave a rule unread because it may be negated.
"""

import re
from functools import lru_cache

Hint = frozenset[str]


def _make_hint(words: str) -> Hint:
    return frozenset(words.split())


@lru_cache(maxsize=4096)
def split_words(key: str) -> tuple[str, ...]:
    """Split a snake case or camel case key into words, dropping a final "id"."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key)]
    if len(words) > 1 and words[-1] in ("id", "ids"):
        words.pop()
    return tuple(words)


@lru_cache(maxsize=4096)
def matches_hint(key: str, hint: Hint) -> bool:
    """Return whether `key` contains a word of `hint`."""
    return not hint.isdisjoint(split_words(key))


@lru_cache(maxsize=4096)
def has_only_hint_words(value: str, hint: Hint) -> bool:
    """Return whether `value` has only words of `hint`, as "ANY" and "at_least_one_of" may."""
    words = set(value.lower().split("_")) - {"at", "of"}
    return bool(words) and words <= hint


def have_common_word(key: str, other: str) -> bool:
    """Return whether two keys share a word, as `trigger_item` and `trigger_state` do."""
    return matches_hint(key, frozenset(split_words(other)))


def is_cause_key(key: str) -> bool:
    """Return whether `key` names the cause of a state: `resolved_by`, but not `required_for`."""
    return matches_hint(key, CAUSE) and not matches_hint(key, PREPOSITION)


def is_entry_id_key(key: str) -> bool:
    """Return whether `key`, such as `plan_id`, holds the id of the entry that contains it."""
    return key.lower().endswith("id") and not matches_hint(key, _make_hint("item intervention"))


# Direction of a change of state
OLD = _make_hint("from before prior previous initial old start starting current pre")
NEW = _make_hint("to after new next result resulting resultant final end expected projected post")

# Direction of an ordering. `before` and `after` count only together, since on its own
# {"intervention": "A5", "after": "A3"} is ambiguous.
ORDERING_KEY_PAIRS = (("before", "after"), ("from", "to"), ("source", "target"))
PREPOSITION = _make_hint("to for of")
EARLIER = _make_hint(
    "first earlier prior predecessor predecessors prerequisite prerequisites preceding preceded "
    "follow follows depends requires"
)
LATER = _make_hint(
    "then second later next subsequent successor successors dependent following followed "
    "precede precedes enables"
)

# Role of a member, to select one among several
ORDER = _make_hint("order ordered sequence steps")
CONDITION = _make_hint("condition conditions trigger triggering activation when if")
TRIGGER = CONDITION | _make_hint("source from upstream prerequisite required requires depends")
ENABLED = _make_hint("enables enabled unlocks unblocks permits allows dependent")
BLOCKED = _make_hint("blocks blocked blocking prevents prohibits prohibited forbids forbidden")
UNBLOCKED = _make_hint(
    "unblock unblocks unblocked unblocking until resolved resolves resolving resolution "
    "cleared lifted release released"
)
BLOCKING = BLOCKED | _make_hint("blocker blockers current")
PART_OF_ORDER = _make_hint("violating offending interchangeable swap swappable swapped replaces")
CAUSE = _make_hint("trigger triggering source upstream requires required prerequisite by via after")
ITEM = _make_hint("item items")
ACTIVATION = _make_hint("activated activation activating activates started initiated")
STEP = _make_hint("step order index position sequence")
EFFECT = _make_hint("effect effects")
TARGET = _make_hint("target")
TYPE = _make_hint("type kind relation relationship rule")

# The two types of workflow constraint
ORDERING = ORDER | _make_hint(
    "ordering sequencing sequential precedence precede precedes prerequisite before"
)
EXCLUSION = _make_hint(
    "exclusion exclusions exclusive exclusivity excludes excluded mutex incompatible"
)

# Words that may negate or weaken a rule
OPERATOR = _make_hint(
    "any or all not none neither negate negated op operator logic match unless except min max"
)
# Whether one of several conditions is enough. Elsewhere most of these words are not operators, as
# in a mutual exclusion's `one_of`.
ANY = _make_hint("any or either one least alternatives options")
ALL = _make_hint("all both together combination")
NEGATIVE = BLOCKED | _make_hint(
    "no not never without absent avoid disables disallowed excludes excluded exclusion "
    "contraindicated contraindicates contraindications omitted omits missing skipped"
)
PERMISSIVE = UNBLOCKED | _make_hint("allowed permitted safe acceptable")
OUTCOME = EFFECT | _make_hint("result resulting final projected produces then")
ADDITIONAL_RULE = NEGATIVE | _make_hint(
    "requires required needs condition conditions precondition preconditions depends after prior"
)
