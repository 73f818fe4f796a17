"""Credentials go only to the host that they are for. A mock transport replaces the network."""

import json
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

import benchrun
from fake_server import make_completion
from helpers import declare_benchmark, make_gold, write_file

PROVIDERS = ["openai", "systemone", "openrouter"]
ENV_PREFIXES = {"openai": "OPENAI", "systemone": "TYPESAFE", "openrouter": "OPENROUTER"}
OTHER_URL = "https://other.example/v1"
SUCCESS_BODY = make_completion("a")[1] | {"answers": {"decision": {"choice": "a"}}}


@pytest.fixture(autouse=True)
def network(monkeypatch):
    """Record each request, and answer with the next of `responses`, or else with a success."""
    network = SimpleNamespace(requests=[], responses=[])

    def handle_request(_, request):
        request.read()
        network.requests.append(request)
        default = httpx2.Response(200, json=SUCCESS_BODY)
        return network.responses.pop(0) if network.responses else default

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle_request)
    for provider, prefix in ENV_PREFIXES.items():
        monkeypatch.setenv(f"{prefix}_API_KEY", f"secret-{provider}")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret-organization")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "secret-project")
    return network


def run(provider, base_url=None, case_count=1, **arguments):
    benchmark = declare_benchmark(labels=[*"ab"])
    cases = make_gold(*"a" * case_count)
    return benchrun.run(benchmark, cases, f"{provider}:m", "out", base_url=base_url, **arguments)


def get_secrets(request):
    values = [value for value in request.headers.values() if "secret-" in value]
    return {value.partition("secret-")[2] for value in values}


@pytest.mark.parametrize(
    ("provider", "base_url", "expected"),
    [
        ("openai", None, {"openai", "organization", "project"}),
        ("openai", "https://eu.api.openai.com/v1", {"openai", "organization", "project"}),
        ("openai", "https://openrouter.ai/api/v1", {"openrouter"}),
        ("openai", "http://api.openai.com/v1", set()),
        ("openai", "https://api.openai.com:8443/v1", set()),
        ("openai", "https://api.openai.com.other.example/v1", set()),
        ("openai", "https://other.example/api.openai.com", set()),
        ("openai", "https://notopenrouter.ai/api/v1", set()),
        ("openai", "http://localhost.other.example/v1", set()),
        ("openai", "http://[::1]:8080/v1", {"openai"}),
        ("systemone", None, {"systemone"}),
        ("openrouter", None, {"openrouter"}),
        *[(provider, "http://localhost:8080", {provider}) for provider in PROVIDERS],
        *[(provider, OTHER_URL, set()) for provider in PROVIDERS],
    ],
)
def test_host_receives_only_its_credentials(network, provider, base_url, expected):
    assert run(provider, base_url).value == 1
    assert get_secrets(network.requests[0]) == expected


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("base_url", [None, OTHER_URL, "https://third.example/v1"])
def test_base_url_variable_authorizes_only_its_own_host(network, monkeypatch, provider, base_url):
    monkeypatch.setenv(f"{ENV_PREFIXES[provider]}_BASE_URL", OTHER_URL)
    run(provider, base_url)
    (request,) = network.requests
    assert get_secrets(request) == ({provider} if request.url.host == "other.example" else set())


@pytest.mark.parametrize("provider", PROVIDERS)
def test_api_key_env_is_sent_and_redacted(cli, network, monkeypatch, provider):
    monkeypatch.setenv("UNUSUAL_NAME", "secret-explicit")
    network.responses.append(httpx2.Response(401, json={"error": "bad secret-explicit"}))
    benchmark = declare_benchmark(labels=[*"ab"])
    gold_path = write_file("g", make_gold("a"))
    command = f"run --plugin {benchmark} --gold {gold_path} --output out"
    result = cli(
        f"{command} --model {provider}:m --base-url {OTHER_URL} --api-key-env UNUSUAL_NAME"
    )
    assert get_secrets(network.requests[0]) == {"explicit"}
    assert "UNUSUAL_NAME" in result.err
    assert "secret-" not in result.err + Path("out/log.jsonl").read_text()


def test_unset_api_key_env_is_rejected_without_quoting_it():
    with pytest.raises(benchrun.UsageError, match="--api-key-env") as error:
        run("openai", OTHER_URL, api_key_env="secret_pasted_by_mistake")
    assert "secret" not in str(error.value)


def test_401_from_host_without_key_names_the_flag(network):
    network.responses.append(httpx2.Response(401))
    with pytest.raises(benchrun.UsageError, match="--api-key-env"):
        run("openai", OTHER_URL)


def test_sdk_custom_headers_stay_off_other_hosts(network, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret-x\nAuthorization: Bearer secret-y")
    run("openai", OTHER_URL)
    assert get_secrets(network.requests[0]) == set()


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("location", [OTHER_URL, "/moved"])
def test_redirect_keeps_credentials_only_at_same_origin(network, monkeypatch, provider, location):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret-custom")
    network.responses.append(httpx2.Response(307, headers={"Location": location}))
    assert run(provider).value == 1
    first, redirected = map(get_secrets, network.requests)
    assert provider in first
    assert redirected == (set() if location == OTHER_URL else first)


@pytest.mark.parametrize(("parameters", "expected"), [({}, False), ({"store": True}, True)])
def test_store_is_false_by_default(network, parameters, expected):
    run("openai", parameters=parameters)
    assert json.loads(network.requests[0].content)["store"] is expected


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, [{"error": {"message": 'Unknown name "store": Cannot find field.', "code": 400}}]),
        (422, {"message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "store"]}]}}),
        (400, {"error": {"message": "Unrecognized request argument supplied: store"}}),
        (422, {"message": "Extra inputs are not permitted"}),
    ],
    ids=["gemini", "mistral", "azure", "unnamed-field"],
)
def test_store_is_dropped_for_server_that_rejects_it(network, status, body):
    network.responses.append(httpx2.Response(status, json=body))
    assert run("openai", OTHER_URL, case_count=2, concurrency=1).value == 1
    has_store = ["store" in json.loads(request.content) for request in network.requests]
    assert has_store == [True, False, False]


def test_openrouter_chat_route_restricts_routing(network):
    run("openai", "https://openrouter.ai/api/v1", parameters={"provider": {"only": ["x"]}})
    assert json.loads(network.requests[0].content)["provider"] == {
        "data_collection": "deny",
        "allow_fallbacks": False,
        "require_parameters": True,
        "only": ["x"],
    }
