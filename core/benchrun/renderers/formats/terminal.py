"""The format `terminal`: the summary that a command prints, without styles."""

from typing import TYPE_CHECKING

from benchrun.datatypes.renderer import Renderer
from benchrun.hooks.markers import hookimpl
from benchrun.renderers.layouts.dispatch import build_layout
from benchrun.renderers.plain_text import render_blocks

if TYPE_CHECKING:
    from benchrun.results.base import CommandResult


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("terminal", render_terminal)]


def render_terminal(result: CommandResult) -> str:
    return render_blocks(build_layout(result, "terminal"))
