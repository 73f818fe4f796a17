from contextlib import ExitStack

import pytest

from benchrun.runner import scheduler
from fake_server import start_server


@pytest.fixture(autouse=True)
def _isolate_from_real_services(monkeypatch):
    for name in ("OPENAI", "TYPESAFE", "OPENROUTER"):
        monkeypatch.delenv(f"{name}_API_KEY", raising=False)
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(scheduler, "INITIAL_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda respond: stack.enter_context(start_server(respond))
