"""The format `json`, which `benchrun report` can open again."""

from benchrun.datatypes.renderer import Renderer
from benchrun.hooks.markers import hookimpl
from benchrun.output.data_files import render_json


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("json", render_json)]
