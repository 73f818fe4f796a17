"""The transport that limits a response's size."""

import gzip
import json

import pytest

import benchrun
from benchrun.providers import http
from fake_server import make_completion
from helpers import declare_benchmark, make_gold


def run(server, output="out"):
    return benchrun.run(
        declare_benchmark(), make_gold("a"), "openai:m", output, base_url=server.url
    )


def test_size_limit_applies_to_decompressed_body(serve, monkeypatch):
    body = gzip.compress(json.dumps(make_completion("a")[1]).encode() + b" " * 100_000)
    server = serve(lambda _: (200, body, {"Content-Encoding": "gzip"}))
    assert run(server).value == 1
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 50_000)
    with pytest.raises(benchrun.DataError, match="over the limit"):
        run(server, "other")


def test_proxy_variable_applies(serve, monkeypatch):
    server = serve(lambda _: make_completion("b"))
    proxy = serve(lambda _: make_completion("a"))
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    assert run(server).value == 1
    assert proxy.paths == [f"{server.url}/chat/completions"]
