"""Index the requests that a run must answer, and resolve prediction rows to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import benchrun
from benchrun_medbench.layout import Data
from benchrun_medbench.release import Release

RequestKey = tuple[str, str, str]
"""A request's dataset, variant and id."""
KEY_FIELDS = ("dataset", "variant", "id")

_INTEGRAL_FLOAT = re.compile(r"^(0|[1-9][0-9]*)\.0$")


class ExpectedRequests:
    """The requests of a release that are in scope."""

    def __init__(self, release: Release, context: benchrun.Context) -> None:
        self._exact = context.exact
        self.hashes: dict[RequestKey, str] = {
            (dataset.entry.name, name, request.id): request.request_sha256
            for dataset in release.datasets
            for name, variant in dataset.variants.items()
            for requests in variant.requests.parents.values()
            for request in requests
        }
        """The `request_sha256` of every request in scope."""
        self.cases = {
            case: keys
            for case, keys in islice(_iter_case_requests(release), context.limit)
            if context.sample is None or "/".join(case) in context.sample
        }
        """The requests of each dataset and parent that is to be scored, in gold's order."""
        self.keys_to_score = {key: key for keys in self.cases.values() for key in keys}
        """The requests within `--limit` or `--sample`. The values share their strings."""
        self._in_scope = {
            (dataset.entry.name, name) for dataset in release.datasets for name in dataset.variants
        }
        self._in_manifest = {
            (item["dataset"], variant["variant"])
            for item in release.manifest.data["datasets"]
            for variant in item["variants"]
        }
        # A row may omit its dataset or its variant if the scope has only one.
        datasets = {dataset for dataset, _ in self._in_scope}
        variants = {variant for _, variant in self._in_scope}
        names_by_field = {"dataset": datasets, "variant": variants}
        self._defaults = {
            field: min(names) for field, names in names_by_field.items() if len(names) == 1
        }

    def resolve_key(self, row: Data, path_fields: Data) -> RequestKey:
        """Return the key of the request that `row` refers to, with "" for each missing part.

        `path_fields` holds the dataset and variant implied by the path of the row's file.
        """
        names = self._defaults | path_fields
        dataset, variant, request_id = (
            _coerce_name(row.get(field)) or names.get(field, "") for field in KEY_FIELDS
        )
        key = (dataset, variant, request_id)
        return key if key in self.hashes else self._repair_key(key)

    def is_out_of_scope(self, key: RequestKey) -> bool:
        """Return whether the key's dataset and variant exist, but the options exclude them."""
        return key[:2] in self._in_manifest and key[:2] not in self._in_scope

    def count_requests_to_score(self) -> Counter[tuple[str, str]]:
        """Count the requests to score in each dataset and variant."""
        return Counter([key[:2] for key in self.hashes if key in self.keys_to_score])

    def _repair_key(self, key: RequestKey) -> RequestKey:
        """Undo differences in letter case, whitespace, Unicode form and number format."""
        dataset, variant, request_id = key
        if not self._exact:
            dataset, variant, request_id = (
                unicodedata.normalize("NFC", part.strip()) for part in key
            )
            matches = [
                names
                for names in self._in_manifest
                if (names[0].lower(), names[1].lower()) == (dataset.lower(), variant.lower())
            ]
            if len(matches) == 1:
                dataset, variant = matches[0]
        integer_key = (
            dataset,
            variant,
            _INTEGRAL_FLOAT.sub(r"\1", request_id),
        )  # "7.0" for the id "7"
        return integer_key if integer_key in self.hashes else (dataset, variant, request_id)


def _iter_case_requests(release: Release) -> Iterator[tuple[tuple[str, str], list[RequestKey]]]:
    for dataset in release.datasets:
        for parent in dataset.parents:
            keys = [
                (dataset.entry.name, name, request.id)
                for name, variant in dataset.variants.items()
                for request in variant.requests.parents.get(parent, ())
            ]
            yield (dataset.entry.name, parent), keys


def _coerce_name(value: Any) -> str:
    """Convert a string or number to a name. Return "" for blank text and other types."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (str, int, float) and str(value).strip() else ""
