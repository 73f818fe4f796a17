"""Matches a prediction's id to a case, and explains ids that match none."""

import heapq
import re
from collections import defaultdict
from collections.abc import Mapping, Set
from functools import cached_property
from itertools import repeat

import numpy as np

from benchrun.datatypes.columns import MISSING_INDEX, Codes
from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.values import listing, normalize_text, show

_SAMPLE_SIZE = 1000
"""The number of ids from each side that are compared to explain why none matches."""
_MAX_EDIT_DISTANCE = 6
"""An id that needs more edits than this is not suggested as a correction."""
_MAX_CANDIDATES = 50_000
"""Bounds the time of a search for the nearest id."""


class CaseIdIndex:
    """Maps gold's ids to their rows."""

    def __init__(self, row_by_id: Mapping[str, int], *, exact: bool) -> None:
        self._row_by_id = row_by_id
        self._ordered_ids = list(row_by_id)
        self._exact = exact

    def find_rows(self, ids: list[str]) -> list[int]:
        """Return the gold row of each id, or `MISSING_INDEX`."""
        # Most files are in gold's order, and comparing ids is far faster than looking each up.
        first_row = self._row_by_id.get(ids[0], MISSING_INDEX)
        if ids == self._ordered_ids[first_row : first_row + len(ids)]:
            return list(range(first_row, first_row + len(ids)))
        rows = list(map(self._row_by_id.get, ids, repeat(MISSING_INDEX)))
        if MISSING_INDEX in rows:
            for index, raw_id in enumerate(ids):
                if raw_id and rows[index] == MISSING_INDEX:
                    rows[index] = self._row_by_id.get(self._normalize_id(raw_id), MISSING_INDEX)
        return rows

    def find_nearest(self, raw_id: str, unanswered: list[str]) -> str:
        """Return the most similar gold id. Ties prefer an id in `unanswered`."""
        from rapidfuzz import fuzz, process

        candidates = [*unanswered[:_MAX_CANDIDATES], *self._ordered_ids[:_MAX_CANDIDATES]]
        match = process.extractOne(
            raw_id[:100], candidates, scorer=fuzz.ratio, processor=str.casefold
        )
        return match[0] if match else candidates[0]

    def suggest_correction(self, raw_id: str, unanswered: list[str]) -> str | None:
        """Return the nearest id, or `None` if its edit distance exceeds `_MAX_EDIT_DISTANCE`."""
        from rapidfuzz.distance import Levenshtein

        nearest = self.find_nearest(raw_id, unanswered)
        distance = Levenshtein.distance(
            raw_id.casefold(), nearest.casefold(), score_cutoff=_MAX_EDIT_DISTANCE
        )
        return nearest if distance <= _MAX_EDIT_DISTANCE else None

    def explain_no_match(self, prediction_ids: Set[str]) -> str:
        """Return a message with the likely reason that none of `prediction_ids` is in gold."""

        def simplify_id(text: str) -> str:
            """Remove case, punctuation and leading zeros."""
            return re.sub(r"[\W_]+|(?<![0-9])0+(?=[0-9])", "", text.casefold())

        gold_sample = heapq.nsmallest(_SAMPLE_SIZE, self._row_by_id)
        prediction_sample = heapq.nsmallest(_SAMPLE_SIZE, prediction_ids)
        first_id = prediction_sample[0]
        reason = "these look like predictions for another gold file or split"
        simplified_gold = {simplify_id(text) for text in gold_sample}
        simplified_predictions = {simplify_id(text) for text in prediction_sample}
        if simplified_gold & simplified_predictions:
            reason = "the ids differ in case, punctuation or leading zeros"
        elif any(first_id.endswith(text) or text.endswith(first_id) for text in gold_sample):
            reason = "one side may have a prefix that the other lacks"
        return (
            f"no id matches gold: {reason}. Gold has {listing(map(show, gold_sample[:3]))}; "
            f"the predictions have {listing(map(show, prediction_sample[:3]))}"
        )

    def detect_off_by_one(self, unknown_id: str, matched_rows: Codes) -> int | None:
        """Return the first id of the predictions, 0 or 1, if gold's numbering is shifted by one.

        The predictions then have `unknown_id` at one end of the range, and lack the other end.
        """
        if not unknown_id.isdecimal() or len(np.unique(matched_rows)) < 2:
            return None
        if not all(text.isdecimal() and len(text) < 19 for text in self._row_by_id):
            return None

        first = min(map(int, self._row_by_id))
        last = max(map(int, self._row_by_id))
        if first == 1 and unknown_id == "0" and self._row_by_id.get(str(last)) not in matched_rows:
            return 0
        is_past_end = unknown_id == str(last + 1)
        if first == 0 and is_past_end and self._row_by_id.get("0") not in matched_rows:
            return 1
        return None

    def _normalize_id(self, raw_id: str) -> str:
        """Return `raw_id` in gold's form. `7.0` is a spreadsheet's `7`, but `007` is distinct."""
        if not self._exact:
            raw_id = normalize_text(raw_id)
        if raw_id not in self._row_by_id:
            raw_id = normalize_integer_text(raw_id)
        if raw_id in self._row_by_id or self._exact:
            return raw_id
        matches = self._ids_by_normalized_form.get(raw_id, [])
        return matches[0] if len(matches) == 1 else raw_id

    @cached_property
    def _ids_by_normalized_form(self) -> dict[str, list[str]]:
        """Gold's non-normalized ids, such as `"c1 "` and `"7.0"`, by their normalized form."""
        joined = "\0".join(self._ordered_ids) + "\0"
        has_spaces = joined.split(maxsplit=1) != [joined]
        if joined.isascii() and ".0\0" not in joined and not has_spaces:
            return {}  # a search of all ids at once takes a tenth of the time of the loop below

        ids_by_normalized = defaultdict(list)
        for text in self._row_by_id:
            if text.endswith(".0") or text != text.strip() or not text.isascii():
                normalized = normalize_text(text)
                if normalized.endswith(".0"):
                    normalized = normalize_integer_text(normalized)
                ids_by_normalized[normalized].append(text)
        return ids_by_normalized
