"""The base class of every result, and the fields that several results share."""

from dataclasses import dataclass
from typing import Any

import msgspec

from benchrun.datatypes.renderer import NotebookRenderer
from benchrun.hooks.manager import get_builtin_manager
from benchrun.hooks.rendering import render_result


@dataclass(frozen=True, kw_only=True)
class BenchmarkInfo:
    """The benchmark, and the version of its scoring rules."""

    name: str
    version: str
    scorer_version: str


@dataclass(frozen=True, kw_only=True)
class InputInfo:
    """An input as the user named it, and the hash of its bytes, truncated if it is private."""

    path: str
    sha256: str


class CommandResult:
    """What a command returns. A subclass is a dataclass whose fields are its JSON keys."""

    kind: str
    """Decides which renderers take the result, and which class opens it once it is saved."""

    def render(self, format: str = "terminal") -> str:
        """Render the result in one of benchrun's own formats.

        To use a format that an extension adds, pass `output` or `format` to the command.

        Args:
            format: `terminal`, `json`, `markdown` or `html` for any result. A `Report` also takes
                `csv` and `eee`, and a `Comparison` takes `csv`. A `ScoreTable` takes `csv` and
                `tex`. A `Validation`, `ReleaseCheck` or `Audit` also takes `junit`, `sarif`
                and `github`.

        Returns:
            The text that `--output` would write.

        Raises:
            UsageError: If this kind of result has no such format.

        Example:
            >>> _ = benchrun.new("quiz", yaml_only=True)
            >>> benchrun.score("quiz").render("csv").splitlines()[0]
            'id,group,status,accuracy,expected.priority,predicted.answer,notes'
        """
        return render_result(get_builtin_manager(), self, format)

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to plain dicts, lists and values.

        Returns:
            The content of its JSON form.

        Example:
            >>> _ = benchrun.new("quiz", yaml_only=True)
            >>> benchrun.score("quiz").to_dict()["counts"]["cases"]
            12
        """
        data: dict[str, Any] = msgspec.json.decode(self.render("json"))
        return data

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        renderers = get_builtin_manager().get_renderers()
        (html,) = (renderer for renderer in renderers if isinstance(renderer, NotebookRenderer))
        return html.render_fragment(self)
