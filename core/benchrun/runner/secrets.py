"""Redact API keys from every file and message."""

import os
import re
from collections.abc import Mapping
from typing import Any

from benchrun.datatypes.values import iter_strings

REDACTED = "[key]"
_MIN_KEY_LENGTH = 3  # a shorter value is a placeholder
_MIN_OTHER_SECRET_LENGTH = 8  # for a variable whose name lacks `API_KEY`
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"((^|api|access|auth|bearer|hf|private|secret|session|subscription).?(key|token)"
    r"|secret|password|auth|authorization|credentials?|cookie|headers)$",
    re.IGNORECASE,
)
_TOKEN_LIKE = re.compile(r"(?=.*[0-9])\S{16,}|sk-\S{5,}|[A-Za-z_-]{24,}")


class Secrets:
    """The keys in the environment and in a run's parameters.

    Attributes:
        parameters: The parameters as they may be saved or shown, with `[key]` for each secret.
    """

    def __init__(
        self, parameters: Mapping[str, Any], model: str = "", api_key: str | None = None
    ) -> None:
        self._candidates: set[str] = set()
        # The variable of --api-key-env may have any name.
        if api_key and len(api_key) >= _MIN_KEY_LENGTH:
            self._candidates.add(api_key)
        for name, value in os.environ.items():
            min_length = _MIN_KEY_LENGTH if "API_KEY" in name else _MIN_OTHER_SECRET_LENGTH
            if _SECRET_VARIABLE.search(name) and len(value.strip()) >= min_length:
                self._candidates.add(value.strip())
        self.parameters: dict[str, Any] = self._redact_parameter(dict(parameters))

        # A local server's placeholder key, such as "llama", may be part of the model's name.
        secrets = [value for value in self._candidates if value not in model.partition(":")[2]]
        # Longest first, since one may contain another.
        self._values = sorted(secrets, key=len, reverse=True)

    def redact(self, text: str, *, is_answer: bool = False) -> str:
        """Return `text` with `[key]` for each secret.

        With `is_answer`, redact only token-like secrets: a short one may be an ordinary word, and
        replacing it could change a score.
        """
        for secret in self._values:
            if not is_answer or _TOKEN_LIKE.fullmatch(secret):
                text = text.replace(secret, REDACTED)
        return text

    def _redact_parameter(self, value: Any) -> Any:
        """Return `value` with its secrets redacted at any depth, and record those secrets."""
        if isinstance(value, list | tuple):
            return [self._redact_parameter(item) for item in value]
        if not isinstance(value, dict):
            return REDACTED if isinstance(value, str) and value in self._candidates else value
        redacted = {}
        for name, item in value.items():
            texts = [text for text in iter_strings(item) if text.strip()]
            if texts and _is_secret(str(name), texts[0]):
                # A server may echo the token of `Bearer TOKEN` alone.
                last_words = (text.split()[-1] for text in texts)
                self._candidates.update(word for word in last_words if len(word) >= _MIN_KEY_LENGTH)
                redacted[name] = REDACTED
            else:
                redacted[name] = self._redact_parameter(item)
        return redacted


def _is_secret(parameter: str, value: str) -> bool:
    """Return whether `parameter` holds a credential.

    A resumed run cannot compare redacted values, so `stop_token=END` must not match.
    """
    if _SECRET_PARAMETER.search(parameter):
        return True
    return bool(_SECRET_VARIABLE.search(parameter) and _TOKEN_LIKE.fullmatch(value))
