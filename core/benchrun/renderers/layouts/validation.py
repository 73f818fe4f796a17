"""The layout of a `Validation`."""

from benchrun.datatypes.views import Line
from benchrun.renderers.layouts.components.blocks import Layout, Medium, build_extension_lines
from benchrun.renderers.layouts.components.checks import (
    build_closing_section,
    build_findings_section,
    build_verdict,
)
from benchrun.renderers.layouts.components.findings import build_finding_blocks
from benchrun.renderers.layouts.components.formatting import format_title_path
from benchrun.results.validation import Validation


def build_layout(result: Validation, medium: Medium) -> Layout:
    paths = " and ".join(
        format_title_path(source.path, medium) for source in result.inputs.values()
    )
    yield Line(f"{result.benchmark.name} {result.benchmark.version}: {paths}", "title")
    yield from build_extension_lines(result.extensions)
    verdict = build_verdict(result, "Valid", "Not valid")
    if medium != "terminal":
        yield verdict
        yield from build_findings_section(
            result, result.findings, medium, max_per_check=100, max_notes=100
        )
    elif result.findings:
        yield from ("", *build_finding_blocks(result.findings, max_per_check=10), "")
    yield from build_closing_section(result, medium, verdict)
