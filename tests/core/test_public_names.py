"""The public names, which are listed in `benchrun/__init__.pyi` and imported on first use."""

import pkgutil

import benchrun


def test_star_import_exports_exactly_public_names():
    namespace = {}
    exec("from benchrun import *", namespace)
    assert set(namespace) - {"__builtins__"} == set(benchrun.__all__)
    assert {"score", "Report", "__version__"} <= set(namespace)
    assert not hasattr(benchrun, "Job")


def test_modules_do_not_shadow_public_names():
    # Importing `benchrun.score` as a module would silently replace the function of that name.
    modules = {module.name for module in pkgutil.iter_modules(benchrun.__path__)}
    assert "cli" in modules
    assert modules & set(benchrun.__all__) == set()
