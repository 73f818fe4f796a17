"""The requests of a run."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from benchrun.benchmarks.blinding import build_prompt_view
from benchrun.benchmarks.job import Job
from benchrun.datatypes.findings import DataError, UsageError
from benchrun.datatypes.prompts import Prompt, hash_request, serialize_request
from benchrun.datatypes.records import Case
from benchrun.readers.run_log import RequestKey
from benchrun.runner.few_shot import FewShotExamples
from benchrun.runner.prompting import PromptBuilder
from benchrun.validation.gold import Gold
from benchrun.validation.input_values import hash_inputs


@dataclass
class RequestPlan:
    """Every request of a run. Prompts are rebuilt on each pass, to bound memory use.

    The constructor builds each once, so that an error is raised before any request is paid for.

    Attributes:
        hashes: The `request_hash` of each request, in order.
        input_hashes: The hashes of the visible fields, by case id.
        sha256: One hash of all the prompts.
        first_prompt: The prompt of the first request.
    """

    job: Job
    gold: Gold
    prompt_builder: PromptBuilder
    examples: FewShotExamples | None
    repeats: int

    def __post_init__(self) -> None:
        name = self.job.benchmark.name
        self.hashes: dict[RequestKey, str] = {}
        self.input_hashes: dict[str, dict[str, str]] = {}
        self.case_count = 0
        digest = hashlib.sha256()
        first_prompt = None
        for _, case in self.iter_cases():
            prompts = self.build_prompts(case)
            if len(prompts) > 1 and self.repeats > 1:
                raise UsageError(f"{name} does not average repeats; run it again instead")
            for part, prompt in enumerate(prompts):
                if first_prompt is None:
                    first_prompt = prompt
                digest.update(serialize_request(prompt).encode())
                keys = [(case.id, repeat, part) for repeat in range(1, self.repeats + 1)]
                self.hashes |= dict.fromkeys(keys, hash_request(prompt))
            self.input_hashes[case.id] = hash_inputs(build_prompt_view(self.job, case))
            self.case_count += 1
        if first_prompt is None:
            raise DataError(f"{name} has no prompt for any case of {self.gold.source.name}")
        self.first_prompt = first_prompt
        self.sha256 = digest.hexdigest()

    def iter_cases(self) -> Iterator[tuple[int, Case]]:
        """Yield the 1-based gold row and the case, for each case within `--limit` or `--sample`."""
        context = self.job.context
        for row, case in enumerate(islice(self.gold.read_cases(), context.limit), 1):
            if context.sample is None or case.id in context.sample:
                yield row, case

    def build_prompts(self, case: Case) -> list[Prompt]:
        """Return the prompts of `case`, with any few-shot examples."""
        prompts = self.prompt_builder.build_prompts(case)
        if not self.examples:
            return prompts
        return [self.examples.add_to_prompt(case, prompt, self.job) for prompt in prompts]

    def iter_requests(self) -> Iterator[tuple[RequestKey, Prompt]]:
        for _, case in self.iter_cases():
            prompts = self.build_prompts(case)
            for repeat in range(1, self.repeats + 1):
                for part, prompt in enumerate(prompts):
                    yield (case.id, repeat, part), prompt
