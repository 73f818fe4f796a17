"""Sample few-shot examples, and build the reply that each one shows."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchrun.benchmarks.blinding import build_prompt_view
from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import Job
from benchrun.config.private_gold import is_private_gold
from benchrun.config.release_file import RELEASE_FILE, read_release
from benchrun.data_checks.entries import build_entry
from benchrun.datatypes.benchmark import Extraction
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import Prompt, Reply
from benchrun.datatypes.records import Case, Source
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import Data, as_text, counted, lookup
from benchrun.readers.sources import Input, get_source_arguments, open_source, sha256
from benchrun.replies.closed_choice import ClosedChoice
from benchrun.replies.defaults import get_verbatim_fields
from benchrun.replies.reader import CHOICE_ANSWER, ReplyReader
from benchrun.runner.prompting import PromptBuilder, PromptTemplate
from benchrun.validation.connected_groups import list_group_keys
from benchrun.validation.gold import Gold

_EXTRA_EXAMPLE_COUNT = 500  # sampled in addition to --shots, to replace those that a case must skip
_MAX_RELEASE_DEPTH = 3  # the number of gold's parent directories searched for `release.yaml`


class _Example(NamedTuple):
    case: Case
    input: list[str]
    prompt: Prompt


class FewShotExamples:
    """Few-shot examples, sampled from another split.

    Every case gets the same ones, except that an example with the case's group, pair or input
    is skipped, because it could leak the answer.

    Attributes:
        settings: Their count, seed and source hash, as saved in the run directory.
        restriction: The finding that marks them as restricted, if they are.
    """

    def __init__(
        self,
        job: Job,
        gold: Gold,
        template: PromptTemplate | None,
        rules: Sequence[Extraction],
        count: int,
        source: Input | None,
        seed: int,
    ) -> None:
        """Sample the examples.

        `job` must be configured to load gold answers, even if the run has only inputs, because
        each example shows its correct answer.
        """
        self._job = job
        self._count = count
        self._has_groups = bool(job.benchmark.group or job.benchmark.pair)
        pool_source = open_source(_find_training_split(gold) if source is None else source, "gold")
        self.settings = {"count": count, "seed": seed, "sha256": sha256(pool_source)}
        if sha256(pool_source) == sha256(gold.source):
            raise UsageError("--shots-from is the gold under test; pass another split")
        pool = load_valid_gold(job, pool_source)
        self.restriction = find_restriction(pool.findings)
        self._prompt_builder = PromptBuilder(job, gold.references, template, rules)
        self._reader = ReplyReader(job, pool.references, pool)
        self._choice = ClosedChoice(job.benchmark)
        self._oracle = job.plugin.get_baselines(job.context)["oracle"]

        sample_size = min(len(pool), count + _EXTRA_EXAMPLE_COUNT)
        sampled_rows = Random(seed).sample(range(len(pool)), sample_size)
        sampled_cases = pool.read_cases(set(sampled_rows))  # in file order
        cases_by_row = dict(zip(sorted(sampled_rows), sampled_cases, strict=True))
        self._examples = [self._build_example(cases_by_row[row]) for row in sampled_rows]
        self._replies: dict[str, str] = {}

    def add_to_prompt(self, case: Case, prompt: Prompt, job: Job) -> Prompt:
        """Return `prompt` with its examples. `job` is the job that loaded `case`."""
        shots = []
        case_input = _normalize_input(job, case)
        group_keys = set(list_group_keys(job.benchmark, case.data))
        for example in self._examples:
            example_case = example.case
            if self._has_groups and _shares_group(job, case, group_keys, example_case):
                continue

            has_same_input = bool(case_input) and example.input == case_input
            if has_same_input or example.prompt.text == prompt.text:
                continue

            if example_case.id not in self._replies:  # most extra examples never need one
                self._replies[example_case.id] = self._build_reply(example_case, example.prompt)
            shots.append((example.prompt.text, self._replies[example_case.id]))
            if len(shots) == self._count:
                return replace(prompt, shots=shots)

        problem = f"case {case.id} has {counted(len(shots), 'example')} outside its group"
        raise UsageError(f"--shots is {self._count}, but {problem}")

    def _build_example(self, case: Case) -> _Example:
        prompt, *extra_prompts = self._prompt_builder.build_prompts(case)
        if extra_prompts or prompt.body:
            raise UsageError(f"{self._job.benchmark.name} has fixed requests; remove --shots")
        return _Example(case, _normalize_input(self._job, case), prompt)

    def _build_reply(self, case: Case, prompt: Prompt) -> str:
        """Return a reply to `prompt` that gives the oracle baseline's answers."""
        job = self._job
        oracle = job.plugin.run_baseline(self._oracle, case.data, case)
        expected = {answer.field: lookup(oracle, answer.field) for answer in job.benchmark.answers}
        uses_default_prompt = not job.plugin.implements("benchrun_prompt")
        expects_pattern_reply = uses_default_prompt and bool(self._prompt_builder.rules)
        if expects_pattern_reply:
            return self._build_pattern_reply(case, expected)

        expects_verbatim_reply = get_verbatim_fields(job.benchmark) == set(expected)
        if expects_verbatim_reply:
            return as_text(next(iter(expected.values())))

        expects_json_answers = not prompt.choices or (
            uses_default_prompt and not job.benchmark.choices
        )
        if expects_json_answers:
            return json.dumps(expected, ensure_ascii=False)

        for text in self._list_choice_replies(prompt, uses_default_prompt=uses_default_prompt):
            answers, _ = self._reader.read(case, [Reply(text)])
            if all(as_text(lookup(answers, name)) == as_text(expected[name]) for name in expected):
                return text
        raise UsageError(f"the case {case.id} cannot be a few-shot example: no choice matches gold")

    def _build_pattern_reply(self, case: Case, expected: Data) -> str:
        """Return a reply from which the `extract` patterns read the `expected` answers."""
        from benchrun.runner.pattern_replies import build_example_reply  # `regex` is slow to import

        parts = []
        for rule in self._prompt_builder.rules:
            answer = expected[rule.field]
            # Gold may name an option by its text or index, but a reply gives the prompt's key.
            for key in self._choice.get_options(build_prompt_view(self._job, case)):
                resolved = self._reader.coerce_answers(case, {rule.field: key})[rule.field]
                if as_text(resolved) == as_text(expected[rule.field]):
                    answer = key
            parts.append(build_example_reply(self._job.benchmark, rule, case, answer))
        return "\n".join(parts)

    def _list_choice_replies(self, prompt: Prompt, *, uses_default_prompt: bool) -> list[str]:
        """Return one reply for each of the prompt's choices."""
        keys = list(prompt.choices or ())
        if not uses_default_prompt:
            return [json.dumps({CHOICE_ANSWER.field: key}, ensure_ascii=False) for key in keys]
        texts = []
        for key in keys:
            probabilities = dict.fromkeys(keys, 0) | {key: 1}
            reply = Reply("", choice=key, probabilities=probabilities)
            texts.append(self._choice.to_json_reply(reply).text)
        return texts


def _shares_group(job: Job, case: Case, group_keys: set[str], example_case: Case) -> bool:
    """Return whether `example_case` has the group or pair of `case`, or any of its `group_keys`."""
    has_same_pair = bool(case.pair) and example_case.pair == case.pair
    if example_case.group == case.group or has_same_pair:
        return True
    return not group_keys.isdisjoint(list_group_keys(job.benchmark, example_case.data))


def _normalize_input(job: Job, case: Case) -> list[str]:
    """Return the input as the leakage checks normalize it, ignoring the order of options."""
    return sorted(build_entry(job, "", case).texts)


def _find_training_split(gold: Gold) -> Input:
    """Return the first non-private split that precedes gold in its `release.yaml`."""
    gold_paths = _resolve_source_paths(gold.source)
    for directory in min(gold_paths).parents[:_MAX_RELEASE_DEPTH]:
        if not (directory / RELEASE_FILE).is_file():
            continue

        release = read_release(directory)
        earlier_splits: list[Input] = []
        for name, paths in release.paths.items():
            if release.find_missing_paths(name):
                continue
            if earlier_splits and _resolve_source_paths(open_source(paths, "gold")) == gold_paths:
                return earlier_splits[0]
            if not is_private_gold(str(path) for path in paths):
                earlier_splits.append(paths)

    raise UsageError("--shots needs --shots-from, since no release.yaml names a split before gold")


def _resolve_source_paths(source: Source) -> set[Path]:
    return {Path(argument).resolve() for argument in get_source_arguments(source)}
