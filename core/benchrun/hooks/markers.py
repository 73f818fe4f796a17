"""The decorators that mark hook specifications and hook implementations."""

import pluggy

PROJECT_NAME = "benchrun"

hookspec = pluggy.HookspecMarker(PROJECT_NAME)

hookimpl = pluggy.HookimplMarker(PROJECT_NAME)
"""The decorator that marks a function as a hook: `@benchrun.hookimpl`."""
