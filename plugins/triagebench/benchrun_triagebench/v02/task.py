"""The constants of v0.2, and accessors for the parts of a task."""

from benchrun_triagebench.task import Data

VERSION = "v0.2"
LETTERS = ("A", "B", "C", "D")
ANSWER_FIELD = "selected_option_id"

# The files of a release.
TASKS_FILE = "tasks.jsonl"
PAIRS_FILE = "matched-pairs.jsonl"

# The three values of `task_form`.
NEXT_QUESTION = "next_question"
ASSESSMENT = "assessment"
STOP_OR_CONTINUE = "stop_or_continue"


def get_options(task: Data) -> dict[str, str]:
    """Return the text of each option by letter, in the task's order."""
    return {option["option_id"]: option["text"] for option in task["model_input"]["options"]}
