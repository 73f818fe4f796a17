"""The provider `systemone`: System One's API, which answers closed choices."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply, Retry
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import as_text
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.providers.decisions import build_decision_request, parse_decision_response
from benchrun.providers.errors import RequestError, handle_error
from benchrun.providers.http import convert_connection_error, create_client, require_api_key

_BASE_URL = "https://api.typesafe.ai"


@hookimpl
def benchrun_providers() -> list[Provider]:
    provider = Provider(
        name="systemone",
        connect=connect,
        build_request=build_decision_request,
        base_url=_BASE_URL,
        base_url_env="TYPESAFE_BASE_URL",
        api_key_env="TYPESAFE_API_KEY",
        sends_body=True,
    )
    return [provider]


@contextmanager
def connect(settings: ModelSettings) -> Iterator[ModelFunction]:
    sdk = import_optional("typesafe_sdk", "models", "the provider systemone", "typesafe-sdk")
    json_model = import_optional("pydantic", "models", "the provider systemone").RootModel[Any]
    base_url = settings.base_url or _BASE_URL
    with sdk.TypeSafeClient(
        api_key=require_api_key(settings),
        base_url=base_url,
        http_client=create_client(settings, base_url),
        retry=sdk.RetryPolicy(max_retries=0),  # the scheduler retries
        compression=False,  # a compatible server may not accept compressed bodies
    ) as client:
        yield partial(_send_request, sdk, client, json_model, settings)


def _send_request(
    sdk: Any, client: Any, json_model: Any, settings: ModelSettings, prompt: Prompt
) -> Reply:
    body = build_decision_request(settings, prompt)
    state = body.pop("state")
    questions = body.pop("questions")
    model = body.pop("model")
    try:
        response = client.system_one(
            state, questions, model=model, extra_body=body, response_model=json_model
        )
    except sdk.TypeSafeAPIConnectionError as error:
        raise convert_connection_error(error) from None
    except sdk.TypeSafeAPIResponseValidationError as error:
        raise Retry(str(error)) from None
    except sdk.TypeSafeAPIError as error:
        return handle_error(error.status, as_text(error.body), error.headers, settings)
    except sdk.TypeSafeError as error:
        raise RequestError(str(error)) from None
    return parse_decision_response(response.root, next(iter(questions)), settings)
