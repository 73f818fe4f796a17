"""How the provider hf applies a chat template. A fake tokenizer avoids importing PyTorch."""

from types import SimpleNamespace

import jinja2
import pytest

import benchrun
from benchrun.providers.local.model import LoadedModel


def render_prompt(prompt, roles):
    """Render `prompt` with a chat template that supports only `roles`."""

    def apply(messages, **_):
        if any(message["role"] not in roles for message in messages):
            raise jinja2.TemplateError("unknown role")
        return "|".join(message["content"] for message in messages)

    model = object.__new__(LoadedModel)
    model.tokenizer = SimpleNamespace(chat_template="any", apply_chat_template=apply)
    return model.render_prompt(prompt)


def test_system_message_is_inlined_if_template_has_no_system_role():
    roles = ("user", "assistant")
    assert render_prompt(benchrun.Prompt("2+2", "Add."), roles) == "Add.\n\n2+2"
    with_example = benchrun.Prompt("2+2", "Add.", shots=[("1+1", "2")])
    assert render_prompt(with_example, roles) == "Add.\n\n1+1|2|2+2"


def test_template_error_is_usage_error():
    with pytest.raises(benchrun.UsageError, match="rejects the prompt: unknown role"):
        render_prompt(benchrun.Prompt("2+2", "Add.", shots=[("1+1", "2")]), ("user",))
