"""The provider `openrouter`: System One's requests, at OpenRouter's decisions endpoint."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import Data, parse_json_or
from benchrun.hooks.markers import hookimpl
from benchrun.providers.decisions import build_decision_request, parse_decision_response
from benchrun.providers.errors import handle_error
from benchrun.providers.http import (
    convert_connection_error,
    create_client,
    import_httpx,
    require_api_key,
)

BASE_URL = "https://openrouter.ai/api"
_DECISIONS_PATH = "/alpha/decisions"


@hookimpl
def benchrun_providers() -> list[Provider]:
    provider = Provider(
        name="openrouter",
        connect=connect,
        build_request=build_request,
        base_url=BASE_URL,
        base_url_env="OPENROUTER_BASE_URL",
        api_key_env="OPENROUTER_API_KEY",
        sends_body=True,
    )
    return [provider]


def build_request(settings: ModelSettings, prompt: Prompt) -> Data:
    return build_decision_request(settings, prompt) | {"provider": build_routing(settings)}


def build_routing(settings: ModelSettings) -> Data:
    """Return a request's `provider` field: no fallback host, and no host that retains data."""
    routing = {"allow_fallbacks": False, "data_collection": "deny"}
    overrides = settings.parameters.get("provider")
    return routing | overrides if isinstance(overrides, dict) else routing


@contextmanager
def connect(settings: ModelSettings) -> Iterator[ModelFunction]:
    api_key = require_api_key(settings)
    # The base URL is often that of the chat API, which is a sibling of this endpoint.
    api_root = re.sub(r"/api/v1$", "/api", settings.base_url or BASE_URL)
    url = api_root.removesuffix(_DECISIONS_PATH) + _DECISIONS_PATH
    with create_client(settings, url) as client:
        client.headers["Authorization"] = f"Bearer {api_key}"
        yield partial(_send_request, client, url, settings)


def _send_request(client: Any, url: str, settings: ModelSettings, prompt: Prompt) -> Reply:
    body = build_request(settings, prompt)
    try:
        response = client.post(url, json=body)
    except import_httpx(settings).RequestError as error:
        raise convert_connection_error(error) from None
    if response.status_code != 200:
        return handle_error(response.status_code, response.text, response.headers, settings)
    data = parse_json_or(response.text, response.text)
    return parse_decision_response(data, next(iter(body["questions"])), settings)
