"""Find and read the pathway files of a source, which is one file or a directory."""

from collections.abc import Iterator
from dataclasses import replace

import benchrun
from benchrun_triagebench.graph import check_graph
from benchrun_triagebench.pathway import Pathway, PathwayProblem, read_pathway
from benchrun_triagebench.task import normalize_text, quote_text

SUFFIXES = (".yaml", ".yml", ".json")


def read_pathways(
    source: benchrun.Source, max_routes: int
) -> tuple[list[Pathway], list[benchrun.Finding]]:
    """Return the pathways, sorted by family, and the findings about their files."""
    files, findings = _find_files(source)
    pathways = []
    for file in files:
        try:
            pathway = read_pathway(file)
        except benchrun.DataError as error:
            # Continue with the other files, so that one build reports every error.
            findings += [replace(finding, path=file.name) for finding in error.findings]
        else:
            pathways.append(pathway)
            findings += map(pathway.file.make_finding, check_graph(pathway, max_routes))
    findings += _check_duplicates(pathways)
    return sorted(pathways, key=lambda pathway: pathway.family), findings


def _find_files(source: benchrun.Source) -> tuple[list[benchrun.Source], list[benchrun.Finding]]:
    """Return the pathway files, and a warning for each other file: it may be a misnamed pathway."""
    if not source.path.is_dir():
        return [source], []
    rule = "a pathway is a .yaml, .yml or .json file directly in the directory"
    files = []
    findings = []
    for name in sorted(path.name for path in source.path.iterdir()):
        # These are expected beside pathways. "licen" matches both LICENSE and LICENCE.
        if name.startswith(".") or name.lower().startswith(("readme", "licen")):
            continue
        file = source.file(name)
        if file.path.suffix.lower() in SUFFIXES and not file.path.is_dir():
            files.append(file)
        else:
            findings.append(
                benchrun.Finding(
                    check="pathway.file",
                    severity="warning",
                    message=f"not read: {rule}",
                    path=file.name,
                )
            )
    if not files:
        message = f"no pathway found; {rule}"
        findings.append(benchrun.Finding(check="pathway.file", message=message, path=source.name))
    return files, findings


def _check_duplicates(pathways: list[Pathway]) -> Iterator[benchrun.Finding]:
    """Yield an error for each duplicate family name, and a warning for each duplicate complaint."""
    first_by_family: dict[str, Pathway] = {}
    first_by_complaint: dict[str, Pathway] = {}
    for pathway in pathways:
        first = first_by_family.setdefault(normalize_text(pathway.family), pathway)
        if first is not pathway:
            message = (
                f"the family {quote_text(first.family)} is also in {first.file.name}; rename one"
            )
            yield pathway.file.make_finding(PathwayProblem("repeated_family", ("family",), message))
            continue
        # This is an error only if it puts the same task in two splits. See `check_leakage`.
        first = first_by_complaint.setdefault(normalize_text(pathway.complaint), pathway)
        if first is not pathway:
            message = f"{first.file.name} has the same complaint, so a model cannot tell them apart"
            finding = pathway.file.make_finding(
                PathwayProblem("repeated_complaint", ("complaint",), message)
            )
            yield replace(finding, severity="warning")
