"""The conditions under which a leakage check can run."""

from benchrun.data_checks.dataset import Dataset
from benchrun.datatypes.rules import Skip


def require_two_splits(dataset: Dataset) -> None:
    """Raise `Skip` unless at least two splits have cases."""
    if len(dataset.splits) < 2:
        raise Skip("only one split has cases")


def require_visible_input(dataset: Dataset) -> None:
    """Raise `Skip` unless some case has a visible input."""
    if not any(entry.texts for entry in dataset.entries):
        raise Skip("no case has a visible input")
