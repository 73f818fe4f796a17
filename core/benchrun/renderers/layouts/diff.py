"""The layout of a `Diff`."""

from benchrun.datatypes.views import Line
from benchrun.renderers.layouts.components.blocks import Layout, Medium
from benchrun.renderers.layouts.components.changes import build_change_blocks
from benchrun.results.diff import Diff


def build_layout(diff: Diff, medium: Medium) -> Layout:
    title = diff.benchmark
    if diff.old_version or diff.new_version:  # data without a release.yaml has no version
        title += f": {diff.old_version or 'no version'} to {diff.new_version or 'no version'}"
    yield Line(title, "title")
    if diff.new_version and diff.old_version == diff.new_version and (diff.rules or diff.changes):
        yield Line("They differ under one version; raise it before you publish.", "warning")
    yield from build_change_blocks(diff, medium)
