"""The user's options for matching predictions to cases."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import show

MAX_REPEATS = 10_000


class JoinRules(Struct, frozen=True, kw_only=True):
    """The values of `--duplicates`, `--repeat-field`, `--repeats` and `--field`."""

    duplicates: Literal["first", "last"] | None = None
    repeat_field: str | None = None
    repeats: int | None = None
    fields: Mapping[str, str] = {}
    """The `--field` mappings: for each prediction field, its path in the file."""

    def __post_init__(self) -> None:
        if self.duplicates not in (None, "first", "last"):
            raise UsageError(f"duplicates must be first or last, not {show(self.duplicates)}")
        if self.repeats is not None and not 1 <= self.repeats <= MAX_REPEATS:
            raise UsageError(f"repeats must be from 1 to {MAX_REPEATS:,}, not {self.repeats}")
