"""Assign a letter to each option, so that every letter is correct equally often."""

from collections import Counter
from collections.abc import Iterator, Sequence

from benchrun_triagebench import ids
from benchrun_triagebench.v02.drafts import TaskDraft, get_required_action
from benchrun_triagebench.v02.task import LETTERS


def assign_option_letters(
    drafts: Sequence[TaskDraft],
) -> Iterator[tuple[TaskDraft, dict[str, str]]]:
    """Yield each draft with a mapping from option text to letter.

    A correct option gets the letter that has been correct least often, so the counts of any two
    letters differ by at most one. Ties go to the letter that is rarest for the required action.
    """
    correct_counts: Counter[str] = Counter()
    counts_by_action: Counter[tuple[str, str]] = Counter()
    # Process one form at a time, so that each form is balanced too. Within a form, use an order
    # unrelated to the ids and the file; otherwise three tasks' letters would reveal the fourth's.
    for draft in sorted(drafts, key=lambda draft: (draft.form, _get_shuffle_key(draft, "order"))):
        free_letters = sorted(LETTERS, key=lambda letter: _get_shuffle_key(draft, letter))
        letters = {}
        for state, text in zip(draft.states, draft.correct_options, strict=True):
            action = get_required_action(state)
            letter = min(
                free_letters,
                key=lambda candidate: (
                    correct_counts[candidate],
                    counts_by_action[action, candidate],
                ),
            )
            free_letters.remove(letter)
            correct_counts[letter] += 1
            counts_by_action[action, letter] += 1
            letters[text] = letter
        distractors = sorted(draft.distractors, key=lambda text: _get_shuffle_key(draft, text))
        yield draft, letters | dict(zip(distractors, free_letters, strict=True))


def _get_shuffle_key(draft: TaskDraft, key: str) -> int:
    """Return a deterministic pseudo-random sort key."""
    return ids.draw_stable_index(2**64, "letters", draft.states[0].id, key)
