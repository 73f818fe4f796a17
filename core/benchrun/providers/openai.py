"""The provider `openai`: OpenAI's chat completions API, and compatible servers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from benchrun.datatypes.completions import parse_choice
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import Data, hash_content, lookup, parse_json_or
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.providers import openrouter
from benchrun.providers.errors import classify_error, handle_embedded_error, handle_error
from benchrun.providers.hosts import is_same_origin, is_service_url, may_receive_key
from benchrun.providers.http import (
    convert_connection_error,
    create_client,
    remove_custom_headers,
    require_api_key,
)
from benchrun.providers.schemas import simplify_schema
from benchrun.providers.usage import add_usage

_BASE_URL = "https://api.openai.com/v1"
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")
_STORE_ERROR = re.compile(r"\bstore\b")
_EXTRA_FIELD_ERROR = re.compile(
    r"extra.(input|field|forbidden)|(unknown|unexpected|unrecognized).field", re.IGNORECASE
)
_SCHEMA_ERROR = re.compile(
    r"response_format|schema|grammar|structured|output_(format|config)", re.IGNORECASE
)


@hookimpl
def benchrun_providers() -> list[Provider]:
    return [PROVIDER]


def build_request(settings: ModelSettings, prompt: Prompt) -> Data:
    body = {"model": settings.name, "messages": prompt.messages, **settings.parameters}
    if is_service_url(settings.base_url, openrouter.BASE_URL):
        # Without `require_parameters`, a host may silently ignore the schema or the temperature.
        body["provider"] = {"require_parameters": True} | openrouter.build_routing(settings)
    else:
        body.setdefault("store", False)  # a project that logs by default would keep the test set
    if prompt.schema and settings.structured:
        body["response_format"] = _build_response_format(prompt.schema)
    return body


@contextmanager
def connect(settings: ModelSettings) -> Iterator[ModelFunction]:
    sdk = import_optional("openai", "models", "the provider openai")
    api_key = require_api_key(settings)
    base_url = settings.base_url or _BASE_URL
    http_client = create_client(settings, base_url)
    http_client.event_hooks["request"].append(partial(_restrict_headers, base_url, api_key))
    with sdk.OpenAI(
        api_key=api_key,
        base_url=base_url,
        timeout=settings.timeout,
        max_retries=0,  # the scheduler retries
        http_client=http_client,
    ) as client:
        yield _ChatSession(sdk, client, settings).ask


PROVIDER = Provider(
    name="openai",
    connect=connect,
    build_request=build_request,
    base_url=_BASE_URL,
    base_url_env="OPENAI_BASE_URL",
    api_key_env="OPENAI_API_KEY",
)


class _ChatSession:
    """Sends chat requests, and adapts them to what the server's errors show that it accepts."""

    def __init__(self, sdk: Any, client: Any, settings: ModelSettings) -> None:
        self._sdk = sdk
        self._client = client
        self._settings = settings
        # Reasoning models require `max_completion_tokens`, which many servers do not know.
        self._renames_max_tokens = False
        self._omits_store = False
        # OpenAI accepts `store`, so an error of its own that mentions it has another cause.
        is_openai = is_service_url(settings.base_url or _BASE_URL, _BASE_URL)
        self._may_omit_store = not is_openai and "store" not in settings.parameters
        # One case's schema says nothing about another's, so each is adapted separately.
        self._rejected_schemas: set[str] = set()

    def ask(self, prompt: Prompt) -> Reply:
        schema = self._select_schema(prompt)
        body = self._build_body(replace(prompt, schema=schema))
        try:
            # Request the raw text, because compatible servers deviate from OpenAI's types.
            text = self._client.post("/chat/completions", body=body, cast_to=str)
        except self._sdk.APIConnectionError as error:
            raise convert_connection_error(error) from None
        except self._sdk.APIStatusError as error:
            status = error.status_code
            text = error.response.text
            if self._adapt_to_error(body, status, text):
                return self.ask(prompt)
            return handle_error(status, text, error.response.headers, self._settings)
        reply = replace(_parse_response(text, self._settings), structured="response_format" in body)
        if schema != prompt.schema:
            return replace(reply, schema_fallback="simplified" if schema else "dropped")
        return reply

    def _select_schema(self, prompt: Prompt) -> Data | None:
        """Return the prompt's schema or else its simplification, unless both were rejected."""
        if hash_content(prompt.schema) not in self._rejected_schemas:
            return prompt.schema
        simplified = simplify_schema(prompt.schema)
        return None if hash_content(simplified) in self._rejected_schemas else simplified

    def _build_body(self, prompt: Prompt) -> Data:
        body = build_request(self._settings, prompt)
        if self._renames_max_tokens:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if self._omits_store:
            del body["store"]
        return body

    def _adapt_to_error(self, body: Data, status: int, text: str) -> bool:
        """Adapt later requests to an error about an optional field. Return whether it was one."""
        if status not in (400, 422, 501):  # bad request, unprocessable, not implemented
            return False
        if classify_error(status, text) not in (None, "transient", "bad_parameter"):
            return False
        may_omit_store = "store" in body and self._may_omit_store
        if "max_tokens" in body and "max_completion_tokens" in text:
            self._renames_max_tokens = True
        elif may_omit_store and _STORE_ERROR.search(text):
            self._omits_store = True
        elif "response_format" in body and _SCHEMA_ERROR.search(text):
            schema = body["response_format"]["json_schema"]["schema"]
            self._rejected_schemas.add(hash_content(schema))
        elif may_omit_store and _EXTRA_FIELD_ERROR.search(text):  # the error may name no field
            self._omits_store = True
        else:
            return False
        return True


def _restrict_headers(base_url: str, api_key: str, request: Any) -> None:
    """Remove the headers that the SDK takes from the environment, unless they are for this host."""
    url = str(request.url)
    if not is_service_url(url, _BASE_URL):
        for name in _ACCOUNT_HEADERS:
            request.headers.pop(name, None)
    # OPENAI_CUSTOM_HEADERS may hold credentials, and may even replace `Authorization`.
    if is_same_origin(url, base_url) and not may_receive_key(base_url, PROVIDER):
        remove_custom_headers(request)
        request.headers["Authorization"] = f"Bearer {api_key}"


def _build_response_format(schema: Data) -> Data:
    json_schema = {"name": "answer", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": json_schema}


def _parse_response(text: str, settings: ModelSettings) -> Reply:
    data = parse_json_or(text, None)
    choice = lookup(data, "choices.0")
    completion = parse_choice(choice)
    has_message = isinstance(lookup(choice, "message"), dict)
    match completion.status:
        case "refused" | "truncated":
            reply = Reply(completion.text, failure=completion.status)
        case "complete" | "unknown" if has_message:
            reply = Reply(completion.text, unknown_ending=completion.unknown_ending)
        case _:
            return handle_embedded_error(data, text, settings)
    return add_usage(reply, data, "usage.prompt_tokens", "usage.completion_tokens")
