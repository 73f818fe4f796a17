"""The command-level settings of a judge."""

from collections.abc import Mapping
from typing import Any

import msgspec

from benchrun.datatypes.findings import UsageError
from benchrun.runner.scheduler import DEFAULT_RETRIES, DEFAULT_TIMEOUT_SECONDS

_UNPREFIXED_NAMES = {"model": "judge", "allow_restricted": "allow_restricted"}


class JudgeSettings(
    msgspec.Struct, frozen=True, rename=lambda name: _UNPREFIXED_NAMES.get(name, f"judge_{name}")
):
    """Each is like the argument of `run` that has its name."""

    model: str
    base_url: str | None = None
    parameters: dict[str, Any] = msgspec.field(default_factory=dict)
    api_key_env: str | None = None
    price: str | list[float] | None = None
    concurrency: int | None = None
    rate_limit: float | None = None
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    retries: int = DEFAULT_RETRIES
    allow_restricted: bool = False
    allow_private: bool = False


SETTING_NAMES = tuple(field.encode_name for field in msgspec.structs.fields(JudgeSettings))


def parse_judge_settings(settings: Mapping[str, Any]) -> JudgeSettings:
    if "judge" not in settings:
        raise UsageError("a metric of this benchmark needs a judge; pass --judge PROVIDER:MODEL")
    try:
        return msgspec.convert(settings, JudgeSettings)
    except msgspec.ValidationError as error:
        raise UsageError(f"invalid setting of the judge: {error}") from None
