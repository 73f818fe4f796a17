"""Decide which hosts may receive a provider's credentials."""

import ipaddress
import os
from urllib.parse import urlsplit

from benchrun.datatypes.providers import Provider

_DEFAULT_PORTS = {"http": 80, "https": 443}


def may_receive_key(url: str, provider: Provider) -> bool:
    """Return whether the credentials in the provider's own variables may be sent to `url`.

    They may go to the provider's service, to loopback, and to the URL in its `base_url_env`,
    which the user set together with the key.
    """
    configured_url = os.environ.get(provider.base_url_env or "", "").strip()
    return (
        is_service_url(url, provider.base_url)
        or _is_loopback(url)
        or is_same_origin(url, configured_url)
    )


def is_local_model(provider: Provider, base_url: str | None) -> bool:
    """Return whether requests stay on this machine. With an unknown host, they do not."""
    url = base_url or provider.base_url
    return provider.runs_in_process or bool(url and _is_loopback(url))


def is_service_url(url: str | None, service_url: str | None) -> bool:
    """Return whether `url` has the origin of `service_url`, or is a (regional) subdomain of it."""
    if not (url and service_url):
        return False
    scheme, host, port = _parse_origin(url)
    service_scheme, service_host, service_port = _parse_origin(service_url)
    is_service_host = host == service_host or host.endswith(f".{service_host}")
    return is_service_host and (scheme, port) == (service_scheme, service_port)


def is_same_origin(url: str, base_url: str) -> bool:
    """Return whether `url` has the origin of `base_url`, or is its upgrade from HTTP to HTTPS."""
    try:
        origin = _parse_origin(url)
        base_origin = _parse_origin(base_url)
    except ValueError:
        return False
    host = base_origin[1]
    is_upgrade = base_origin == ("http", host, 80) and origin == ("https", host, 443)
    return origin == base_origin or is_upgrade


def _parse_origin(url: str) -> tuple[str, str, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or _DEFAULT_PORTS.get(parts.scheme)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
