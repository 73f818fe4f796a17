import pytest


@pytest.fixture(autouse=True)
def _unset_lock_key(monkeypatch):
    monkeypatch.delenv("BENCHRUN_LOCK_KEY", raising=False)
