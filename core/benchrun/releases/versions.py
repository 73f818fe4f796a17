"""Orders the versions of a release."""

from benchrun.datatypes.values import make_natural_key


def is_higher_version(version: str, other: str) -> bool:
    """Return whether `version` follows `other`: by PEP 440, or else in natural order."""
    from packaging.version import InvalidVersion, Version  # only `--base` needs it

    try:
        return Version(version) > Version(other)
    except InvalidVersion:
        return make_natural_key(version) > make_natural_key(other)


def is_same_version(version: str, other: str) -> bool:
    """Return whether neither version is higher, as with `1` and `1.0`."""
    return not (is_higher_version(version, other) or is_higher_version(other, version))
