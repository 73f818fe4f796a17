"""A cache that lets a plugin's hooks share what they derive from one case.

A case is a dict, so it cannot be hashed, and comparing it costs about as much as an invariant. The
key is therefore its identity. That is valid only while nothing modifies the case, so results are
cached only inside `case_cache_scope`, which the core opens around consecutive calls of hooks.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

MAX_ENTRIES = 64


class _ThreadState(threading.local):
    entries: dict[tuple[object, int], tuple[object, Any]] | None = None
    """The argument and the result, by function and `id(argument)`. `None` outside a scope."""


_state = _ThreadState()


@contextmanager
def case_cache_scope() -> Iterator[None]:
    """Enable `cache_per_case` in this thread. The block must not modify a case in place."""
    outer_entries = _state.entries
    if outer_entries is None:
        _state.entries = {}
    try:
        yield
    finally:
        _state.entries = outer_entries


def cache_per_case[Argument, Value](
    function: Callable[[Argument], Value],
) -> Callable[[Argument], Value]:
    """Cache a function of one case, so that the invariants and the scoring hooks share its result.

    A result is reused only for the same object, in the same thread, while benchrun is validating
    or scoring that case. Any other call, such as one from a test, runs the function again. Hooks
    must not modify the case or the shared result.

    Args:
        function: A pure function of one argument: a case, a part of one, or the result of another
            cached function. The argument need not be hashable.

    Returns:
        The function with the cache. An exception is not cached.

    Example:
        >>> @benchrun.cache_per_case
        ... def split_words(case):
        ...     return case["text"].split()
        >>> case = {"text": "take with food"}
        >>> split_words(case)
        ['take', 'with', 'food']
        >>> case["text"] = "take daily"
        >>> split_words(case)
        ['take', 'daily']
    """

    @wraps(function)
    def call_cached(argument: Argument) -> Value:
        entries: dict[tuple[object, int], tuple[object, Value]] | None = _state.entries
        if entries is None:
            return function(argument)
        key = (function, id(argument))
        entry = entries.get(key)
        if entry is None:
            # The entry references the argument, so no other object can reuse its id.
            entry = entries[key] = (argument, function(argument))
            if len(entries) > MAX_ENTRIES:
                del entries[next(iter(entries))]
        return entry[1]

    return call_cached
