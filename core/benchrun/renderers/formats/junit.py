"""The format `junit`: findings as JUnit XML."""

import re
from typing import TYPE_CHECKING

from benchrun.datatypes.findings import filter_failures
from benchrun.datatypes.renderer import KINDS_WITH_CHECKS, Renderer
from benchrun.hooks.markers import hookimpl
from benchrun.renderers.plain_text import escape_controls

if TYPE_CHECKING:
    from benchrun.results.validation import Validation

_MAX_FINDINGS_PER_CHECK = 100


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("junit", render_junit, KINDS_WITH_CHECKS)]


def render_junit(result: Validation) -> str:
    """Return a test suite with one test case for each check."""
    from xml.etree import ElementTree

    name = _escape_xml(f"benchrun.{result.benchmark.name}")
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=name, errors="0")
    for check, outcome in result.checks.items():
        test = ElementTree.SubElement(suite, "testcase", classname=name, name=_escape_xml(check))
        findings = [finding for finding in result.findings if finding.check == check]
        lines = [_escape_xml(str(finding)) for finding in findings[:_MAX_FINDINGS_PER_CHECK]]
        if len(findings) > _MAX_FINDINGS_PER_CHECK:
            lines.append(f"and {len(findings) - _MAX_FINDINGS_PER_CHECK:,} more")
        if filter_failures(findings, strict=result.strict):
            ElementTree.SubElement(test, "failure", message=lines[0]).text = "\n".join(lines)
        elif outcome == "skipped":
            message = lines[0] if lines else "not all was read"
            ElementTree.SubElement(test, "skipped", message=message)
        elif findings:
            ElementTree.SubElement(test, "system-out").text = "\n".join(lines)

    suite.set("tests", str(len(suite.findall("testcase"))))
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("skipped", str(len(suite.findall("testcase/skipped"))))

    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml.decode() + "\n"


def _escape_xml(text: str) -> str:
    """Escape control characters, and replace the two noncharacters that XML forbids."""
    return re.sub("[\ufffe\uffff]", "\ufffd", escape_controls(text))
