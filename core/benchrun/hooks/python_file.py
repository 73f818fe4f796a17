"""Imports a `.py` file that the user has named as a plugin or an extension."""

import hashlib
import importlib.util
import os
import sys
from pathlib import Path


def is_python_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and Path(value).suffix == ".py"


def import_python_file(path: Path) -> object:
    """Import `path` as a module. It is executed again only if its content has changed."""
    source = path.read_bytes()
    path = path.resolve()
    # Every process gives the module the same name, so that its objects can be pickled.
    name = f"_benchrun_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if name not in sys.modules and spec:
        module = importlib.util.module_from_spec(spec)
        sys.modules[name] = module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
