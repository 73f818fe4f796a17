"""The HTTP client of the providers that call a service."""

from contextlib import AbstractContextManager, closing
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelSettings, Retry
from benchrun.extras import import_optional
from benchrun.providers.errors import MAX_REPLY_BYTES, REPLY_TOO_LARGE, RequestError
from benchrun.providers.hosts import is_same_origin

_BODY_ENCODING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")
_PROTOCOL_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "connection",
    "content-type",
    "user-agent",
    *_BODY_ENCODING_HEADERS,
}


class SizeLimitTransport(AbstractContextManager["SizeLimitTransport"]):
    """An httpx transport that rejects a response whose decoded body exceeds `MAX_REPLY_BYTES`.

    It wraps a client, because only a client applies the proxy variables of the environment. It
    does not subclass `BaseTransport`, so that importing this module does not import httpx.
    """

    def __init__(self, httpx: Any) -> None:
        self._httpx = httpx
        # The scheduler limits the number of connections.
        self._client = httpx.Client(limits=httpx.Limits(max_connections=None))

    def handle_request(self, request: Any) -> Any:
        content = bytearray()
        with closing(self._client.send(request, stream=True)) as response:
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise RequestError(REPLY_TOO_LARGE)
        headers = response.headers.copy()
        for name in _BODY_ENCODING_HEADERS:
            headers.pop(name, None)
        return self._httpx.Response(response.status_code, headers=headers, content=bytes(content))

    def close(self) -> None:
        self._client.close()

    def __exit__(self, *exc_info: object) -> None:
        self.close()


def import_httpx(settings: ModelSettings) -> Any:
    return import_optional("httpx2", "models", f"the provider {settings.provider}")


def create_client(settings: ModelSettings, base_url: str) -> Any:
    """Return an httpx client that limits a response's size, and keeps credentials at `base_url`."""

    def sanitize_redirect(request: Any) -> None:
        if not is_same_origin(str(request.url), base_url):
            remove_custom_headers(request)

    httpx = import_httpx(settings)
    return httpx.Client(
        timeout=settings.timeout,
        transport=SizeLimitTransport(httpx),
        follow_redirects=True,
        event_hooks={"request": [sanitize_redirect]},
    )


def remove_custom_headers(request: Any) -> None:
    """Keep only the headers that HTTP needs, since any other may hold a credential."""
    for name in list(request.headers):
        if name not in _PROTOCOL_HEADERS:
            del request.headers[name]


def require_api_key(settings: ModelSettings) -> str:
    """Return the key to send. Raise `UsageError` if the provider's own service would get none."""
    if not settings.api_key and not settings.base_url:
        raise UsageError(
            f"set {settings.api_key_env}, or give --base-url for a server that needs no key"
        )
    return settings.api_key or "none"  # the SDKs raise an error for an empty key


def convert_connection_error(error: BaseException) -> Exception:
    """Return the exception to raise for an SDK's connection error, which may wrap one of ours."""
    if isinstance(error.__cause__, RequestError):
        return error.__cause__
    return Retry(f"no connection: {error.__cause__ or error}")
