"""The layout of the list that `plugins` returns."""

from benchrun.datatypes.views import Line, Table
from benchrun.renderers.layouts.components.blocks import Layout
from benchrun.results.description import PluginInfo


def build_plugin_list(plugins: list[PluginInfo]) -> Layout:
    loaded = [plugin for plugin in plugins if not plugin.error]
    rows = [
        [plugin.name, plugin.version, plugin.package, plugin.description]
        for plugin in loaded
        if plugin.version
    ]
    yield Table(["benchmark", "version", "package", "description"], rows)

    extensions = [plugin for plugin in loaded if plugin.kind == "extension"]
    if extensions:
        rows = [[plugin.name, plugin.package, plugin.description] for plugin in extensions]
        yield ""
        yield Table(["extension", "package", "description"], rows)

    for plugin in plugins:
        if plugin.error:
            yield Line(plugin.error, "error")
