"""Select the layout for a result."""

from importlib import import_module
from typing import TYPE_CHECKING

from benchrun.renderers.layouts.components.blocks import Layout, Medium

if TYPE_CHECKING:
    from benchrun.results.base import CommandResult


def build_layout(result: CommandResult, medium: Medium) -> Layout:
    """Return the blocks that show `result` in `medium`, importing only the layout for its kind."""
    module = import_module(f"benchrun.renderers.layouts.{result.kind}")
    layout: Layout = module.build_layout(result, medium)
    return layout
