"""Resolve `--model` and its options to a provider and the settings that it receives."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from urllib.parse import urlsplit

from benchrun.benchmarks.plugin import Plugin
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import Data, format_unknown_name, show
from benchrun.hooks.registration import RegisteredPlugin
from benchrun.runner.api_keys import add_api_key, list_key_variables

_RESERVED_PARAMETERS = ("model", "messages", "stream", "n", "state", "questions", "response_format")


def parse_model_settings(
    model: str, base_url: str | None, parameters: Data, structured: bool, timeout: float
) -> ModelSettings:
    """Parse `--model` and validate the options that go with it."""
    provider_name, _, model_name = model.partition(":")
    if not (provider_name and model_name):
        raise UsageError(
            f"--model is PROVIDER:NAME, found {show(model)}; see `benchrun run --help`"
        )
    if reserved := [key for key in _RESERVED_PARAMETERS if key in parameters]:
        raise UsageError(f"benchrun sets {show(reserved[0])} itself, so it cannot be a --param")
    try:
        json.dumps(parameters, allow_nan=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"a sampling setting is not a JSON value: {error}") from None
    return ModelSettings(
        provider=provider_name,
        name=model_name,
        base_url=_normalize_base_url(base_url),
        parameters=parameters,
        structured=structured,
        timeout=timeout,
    )


def resolve_provider(
    plugin: Plugin, settings: ModelSettings, api_key_env: str | None
) -> tuple[Provider, ModelSettings]:
    """Return the provider that `settings` names, and `settings` with its base URL and key."""
    descriptors = plugin.manager.collect("benchrun_providers", Provider)
    providers = {descriptor.name: descriptor for descriptor in descriptors}
    provider = providers.get(settings.provider)

    # A hook has no descriptor, so it gets a key only through `api_key_env`.
    hook_settings = add_api_key(settings, [], api_key_env)
    ask = plugin.get_model_function(hook_settings)
    if provider and ask:
        raise UsageError(
            f"a benchrun_model hook answers for {show(provider.name)}, which is already a "
            "provider's name; rename your provider, and return None for other names"
        )
    if ask:
        provider = Provider(name=settings.provider, connect=lambda _: nullcontext(ask))
    elif provider:
        provider = _wrap_provider_errors(provider, plugin.manager.get_owner(provider))
    else:
        raise UsageError(format_unknown_name("provider", settings.provider, list(providers)))

    if provider.base_url_env and not settings.base_url:
        configured_url = os.environ.get(provider.base_url_env, "").strip()
        settings = replace(settings, base_url=_normalize_base_url(configured_url))
    variables = list_key_variables(settings.base_url, provider, providers.values())
    return provider, add_api_key(settings, variables, api_key_env)


def build_request(provider: Provider, settings: ModelSettings, prompt: Prompt) -> Data:
    """Return what `provider` would send for `prompt`."""
    if provider.build_request:
        return provider.build_request(settings, prompt)
    return {"messages": prompt.messages, "schema": prompt.schema, **settings.parameters}


def _wrap_provider_errors(provider: Provider, owner: RegisteredPlugin) -> Provider:
    """Return `provider` with functions whose crashes name the plugin that added it."""
    where = f"in the provider {provider.name}"

    @contextmanager
    def connect(settings: ModelSettings) -> Iterator[ModelFunction]:
        with ExitStack() as stack:
            with owner.wrap_errors(where):
                ask = stack.enter_context(provider.connect(settings))
            yield ask

    wrap = owner.wrap_errors(where)
    build = wrap(provider.build_request) if provider.build_request else None
    fingerprint = wrap(provider.compute_fingerprint) if provider.compute_fingerprint else None
    return replace(provider, connect=connect, build_request=build, compute_fingerprint=fingerprint)


def _normalize_base_url(url: str | None) -> str | None:
    """Validate `url`. The errors never quote it, because it may contain an API key."""
    if not url:
        return None
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("the base URL must be like http://localhost:8080/v1")
    if "@" in parts.netloc or parts.query:
        hint = "use --api-key-env"
        raise UsageError(f"the base URL is saved, so it takes no password or query; {hint}")
    return url.rstrip("/")
