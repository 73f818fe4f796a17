"""The grader `code_tests`: a solution passes if its program runs to its end in a sandbox."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.graders import (
    Grade,
    Grader,
    GraderContext,
    GradingCase,
    ProvisionalResult,
    Ungraded,
)
from benchrun.datatypes.sandboxes import (
    MAX_OUTPUT_BYTES,
    MAX_PROCESSES,
    Sandbox,
    SandboxResult,
)
from benchrun.datatypes.values import Data, as_text, format_unknown_name, lookup
from benchrun.extraction.code import fit_solution
from benchrun.hooks.markers import hookimpl
from benchrun.sandboxes.scripts import read_script

_DEFAULT_SANDBOXES = ("bubblewrap", "wasm")
_PLACEHOLDER = "\0prediction\0"
_PARAMETERS: dict[str, Data] = {
    "program": {"type": "string", "minLength": 1},
    "reference": {"type": "string", "default": ""},
    "timeout": {"type": "number", "exclusiveMinimum": 0, "maximum": 3600, "default": 10},
    "memory_mb": {"type": "integer", "minimum": 128, "maximum": 2**20, "default": 1024},
    "packages": {
        "type": "array",
        "items": {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_]*$"},
        "default": ["numpy"],
    },
}


@hookimpl
def benchrun_graders() -> list[Grader]:
    return [
        Grader(
            name="code_tests",
            build_requests=lambda case: [
                _build_program(case, case.prediction),
                *_build_control_programs(case),
            ],
            connect=_connect,
            build_grade=_build_grade,
            parameters=_PARAMETERS,
            templates=("program",),
            reference_key="reference",
            extract="code",
            setting_names=("sandbox",),
            resolve_settings=_select_sandbox,
            build_gold_requests=_build_control_programs,
            find_gold_errors=_find_test_errors,
        )
    ]


def _build_program(case: GradingCase, solution: str) -> str:
    template = case.parameters["program"]
    prefix = case.render(template, prediction=_PLACEHOLDER).partition(_PLACEHOLDER)[0]
    return case.render(template, prediction=fit_solution(prefix, solution))


def _build_control_programs(case: GradingCase) -> list[str]:
    """Return the programs that test the tests: the empty solution's, then any reference's."""
    field = case.parameters["reference"]
    reference = lookup(case.fields, field) if field else None
    solutions = ["", as_text(reference)] if reference else [""]
    return [_build_program(case, solution) for solution in solutions]


def _find_test_errors(case: GradingCase, control_results: list[Data]) -> Iterator[str]:
    empty_result, *reference_results = control_results
    if not empty_result["failure"]:
        yield "an empty solution passes; check that `program` calls the tests"
    for result in reference_results:
        if result["failure"]:
            yield f"the reference solution fails its own tests: {result['failure']}"


def _build_grade(case: GradingCase, results: list[Data]) -> Grade:
    result, *control_results = results
    if message := next(_find_test_errors(case, control_results), None):
        raise Ungraded(message)
    if result["failure"]:
        return Grade(0, result["failure"], result["output"])
    return Grade(1)


def _get_sandboxes(context: GraderContext) -> dict[str, Sandbox]:
    sandboxes = context.plugin.manager.collect("benchrun_sandboxes", Sandbox)
    return {sandbox.name: sandbox for sandbox in sandboxes}


def _select_sandbox(context: GraderContext) -> Data:
    """Return the first candidate that runs a trivial program. Raise `UsageError` if none does."""
    sandboxes = _get_sandboxes(context)
    requested_name = context.settings.get("sandbox")
    candidates = _DEFAULT_SANDBOXES if requested_name is None else [str(requested_name)]

    errors = []
    for name in candidates:
        if name not in sandboxes:
            raise UsageError(format_unknown_name("sandbox", name, list(sandboxes)))
        try:
            with sandboxes[name].connect(context.parameters) as run_script:
                failure = _run_program(run_script, context, "pass")["failure"]
        except (UsageError, Ungraded, OSError) as error:
            failure = str(error)
        if not failure:
            return {"sandbox": name, "sandbox_version": sandboxes[name].version}
        errors.append(f"{name}: {failure}")
    raise UsageError(
        f"code_tests has no working sandbox ({'; '.join(errors)}). On a disposable machine, "
        "`--sandbox none` runs the programs without isolation"
    )


@contextmanager
def _connect(context: GraderContext) -> Iterator[Callable[[str], Data]]:
    sandbox = _get_sandboxes(context)[context.resolved_settings["sandbox"]]
    with sandbox.connect(context.parameters) as run_script:
        yield partial(_run_program, run_script, context)


def _run_program(
    run_script: Callable[[str], SandboxResult], context: GraderContext, program: str
) -> Data:
    """Return why the program failed, which is empty if it passed, and the end of its output."""
    run = run_script(f"{read_script('launcher')}\nrun_program({program!a})\n")
    failure = _describe_failure(run, context.parameters)
    result = {"failure": failure, "output": run.stderr if failure else ""}
    if run.exceeded_limit == "wall_time":
        raise ProvisionalResult(failure, result)
    return result


def _describe_failure(run: SandboxResult, parameters: Any) -> str:
    if run.exceeded_limit:
        limits = {
            "cpu_time": f"timeout={parameters['timeout']} seconds of CPU time",
            "wall_time": f"timeout={parameters['timeout']} seconds while waiting",
            "memory": f"memory_mb={parameters['memory_mb']}",
            "processes": f"{MAX_PROCESSES} processes and threads",
            "output": f"{MAX_OUTPUT_BYTES // 2**20} MB of output",
        }
        return f"the program exceeded {limits[run.exceeded_limit]}"
    match run.stdout.splitlines():
        case [token, *later_lines] if token and token in later_lines:
            return ""
        case [*_, last_line] if last_line.startswith("error "):
            # The message of an exception may quote the tests, so only its type is a reason.
            return f"the program raised {last_line.removeprefix('error ')[:80]}"
    return "the program exited before its end"
