"""Check a pathway's graph for dangling links, unreachable nodes, cycles and excessive size."""

import difflib
from collections.abc import Iterator

from benchrun_triagebench.pathway import Pathway, PathwayProblem
from benchrun_triagebench.task import normalize_text, quote_text

MAX_DEPTH = 50
MAX_TASKS = 100_000


def check_graph(pathway: Pathway, max_routes: int) -> list[PathwayProblem]:
    """Return every error that prevents the pathway from being expanded into tasks."""
    errors = list(_check_dangling_links(pathway))
    if pathway.start not in pathway.nodes:
        return errors

    reachable, cycle_errors = _search_depth_first(pathway)
    reachable_names = set(reachable)
    for name in pathway.nodes:
        if name not in reachable_names:
            message = f"no route from {pathway.start} reaches {name}; link to it, or remove it"
            errors.append(PathwayProblem("unreachable", ("nodes", name), message))
    errors += cycle_errors
    # The size is only defined for a graph with no cycle and no dangling link.
    if errors:
        return errors
    return list(_check_size_limits(pathway, reachable, max_routes))


def _check_dangling_links(pathway: Pathway) -> Iterator[PathwayProblem]:
    names = {normalize_text(name): name for name in pathway.nodes}

    def describe_missing(target: str) -> str:
        close_matches = difflib.get_close_matches(normalize_text(target), names, n=1)
        hint = (
            f"did you mean {quote_text(names[close_matches[0]])}?"
            if close_matches
            else "add it under nodes"
        )
        return f"{quote_text(target)}, which is not a node; {hint}"

    if pathway.start not in pathway.nodes:
        yield PathwayProblem(
            "dangling", ("start",), f"the start is {describe_missing(pathway.start)}"
        )
    for name, node in pathway.nodes.items():
        for answer, target in node.answers.items():
            if target not in pathway.nodes:
                missing = describe_missing(target)
                message = f"the answer {quote_text(answer)} of {name} leads to {missing}"
                yield PathwayProblem("dangling", ("nodes", name, "answers", answer), message)
        for target in node.alternatives:
            if target not in pathway.nodes:
                message = f"{name} has the alternative {describe_missing(target)}"
                yield PathwayProblem("dangling", ("nodes", name, "alternatives"), message)


def _search_depth_first(pathway: Pathway) -> tuple[list[str], list[PathwayProblem]]:
    """Return the reachable nodes in post-order, and an error for each edge that closes a cycle.

    In post-order, each node comes after all the nodes that it leads to.
    """
    finished: dict[str, None] = {}  # an ordered set
    cycle_errors = []
    # The depth has not been checked yet, so recursion could overflow. This explicit stack maps each
    # node on the current path to its answers that are still to be followed.
    stack = {pathway.start: iter(pathway.nodes[pathway.start].answers.items())}
    while stack:
        name = next(reversed(stack))
        for answer, target in stack[name]:
            if target in stack:
                path = list(stack)
                cycle = " -> ".join([*path[path.index(target) :], target])
                message = (
                    f"the answer {quote_text(answer)} closes the cycle {cycle}; change its target"
                )
                cycle_errors.append(
                    PathwayProblem("cycle", ("nodes", name, "answers", answer), message)
                )
            elif target in pathway.nodes and target not in finished:
                stack[target] = iter(pathway.nodes[target].answers.items())
                break  # go deeper; this node's iterator resumes when the search comes back
        else:  # every answer has been followed
            del stack[name]
            finished[name] = None
    return list(finished), cycle_errors


def _check_size_limits(
    pathway: Pathway, post_order: list[str], max_routes: int
) -> Iterator[PathwayProblem]:
    """Yield an error for the first limit that the pathway exceeds, if any."""
    # Count routes without enumerating them: 40 yes-or-no questions can produce 2 ** 40 routes.
    routes_from: dict[str, int] = {}
    tasks_from: dict[str, int] = {}
    depth_from: dict[str, int] = {}
    for name in post_order:
        targets = pathway.nodes[name].answers.values()
        if targets:
            routes_from[name] = sum(routes_from[target] for target in targets)
            tasks_from[name] = 1 + sum(tasks_from[target] for target in targets)
            depth_from[name] = 1 + max(depth_from[target] for target in targets)
        else:  # an assessment
            routes_from[name], tasks_from[name], depth_from[name] = 1, 1, 0

    start = pathway.start
    for size, noun, limit, extra_hint in (
        (depth_from[start], "questions on one route", MAX_DEPTH, ""),
        (routes_from[start], "routes", max_routes, ", or raise it with --set max_routes=N"),
        (tasks_from[start], "tasks", MAX_TASKS, ""),
    ):
        if size > limit:
            message = f"{pathway.family} has {size:,} {noun}, over the limit of {limit:,}"
            yield PathwayProblem("limit", ("start",), f"{message}; split the pathway{extra_hint}")
            return
