"""Select the API key for a run's server, so that a key is sent only to its own hosts."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelSettings
from benchrun.datatypes.providers import Provider
from benchrun.providers.hosts import is_service_url, may_receive_key


def add_api_key(
    settings: ModelSettings, default_variables: list[str], api_key_env: str | None
) -> ModelSettings:
    """Return `settings` with the key in `api_key_env`, or in the first default that is set."""
    if api_key_env is not None and not os.environ.get(api_key_env, "").strip():
        # The argument is not quoted, because it may be the key itself.
        raise UsageError(
            "--api-key-env must be the name of an environment variable that is set and not empty"
        )
    variables = [api_key_env] if api_key_env else default_variables
    for variable in variables:
        if api_key := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[!-~]+", api_key):
                raise UsageError(f"{variable} contains whitespace or a non-ASCII character")
            return replace(settings, api_key=api_key, api_key_env=variable)

    # No key is set. An error message can still name the variable to set.
    return replace(settings, api_key_env=variables[0] if variables else None)


def list_key_variables(
    base_url: str | None, provider: Provider, registered_providers: Iterable[Provider]
) -> list[str]:
    """Return the variables whose key may be sent to `base_url`, in order of precedence."""
    owners = [other for other in registered_providers if is_service_url(base_url, other.base_url)]
    if base_url is None or may_receive_key(base_url, provider):
        owners.append(provider)
    return [owner.api_key_env for owner in owners if owner.api_key_env]
