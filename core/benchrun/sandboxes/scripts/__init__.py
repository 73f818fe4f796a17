"""Scripts that run inside a sandbox. They import only the standard library."""

from functools import cache
from pathlib import Path


@cache
def read_script(name: str) -> str:
    """Return the source of the module `name` in this package."""
    return Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
