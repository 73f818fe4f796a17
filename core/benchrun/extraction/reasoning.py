"""Step 1: removes a model's reasoning, and its chat template's tokens, from a reply."""

import re

# Any brackets, namespace, affixes and attributes: `<mm:think id="a">`, `[/THINK]`,
# `<|begin_of_thought|>`, or a channel that opens with `<|channel>` and closes with `<channel|>`.
_TAG = re.compile(
    r"""[<\[◁](?<!<<)[|\uff5c]?(?P<slash>/)?
    (?P<name>[\w:.▁-]{0,24}?(?:think|thought|reasoning|scratch|analysis|reflection|monologue|inner_)
        [\w▁-]{0,24})
    (?:\ [\w-]{1,40}=(?:"[^"]*+"|'[^']*+'|\w{1,40})){0,9}\ ?[|\uff5c]?[>\]▷]
    |<\|channel>|<(?P<channel_end>channel)\|>""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOSING_NAME = re.compile(r"(?i)(?<![a-z])(?:end|stop|suffix)(?![a-z])")
# A tag inside a sentence or in quotes is mentioned, not used: "I needed no <think> block."
_BEFORE_MENTION = re.compile(r"""(?:[a-z,] |[`"'])\Z""")
_AFTER_MENTION = re.compile(r""" [a-z]|[`"'.,]""")
# gpt-oss writes to channels. A server that drops special tokens leaves their names run together.
# Ollama ends its reasoning with a line of text.
_FINAL_CHANNEL = re.compile(
    r"<\|channel\|>final[^<]{0,20}(?:<\|constrain\|>\w{1,20})?<\|message\|>"
    r"|assistantfinal|\n\.\.\.done thinking\.\n|<\|begin\|>assistant<\|content\|>"
)
_OTHER_CHANNEL = re.compile(r"\s*+(?:analysis(?=[A-Z])|(?:<\|start\|>assistant)?<\|channel\|>)")
_SPECIAL_END = (
    r"<\|(?:im_end|eot_id|eom_id|end|endoftext|end_of_text|return|END_OF_TURN_TOKEN)\|>"
    r"|<eos>|<end_of_turn>|<turn\|>|<\uff5cend▁of▁sentence\uff5c>"
)
_TRAILING_END = re.compile(rf"(?:{_SPECIAL_END})\s*+\Z")
_END_OF_TURN = re.compile(rf"{_SPECIAL_END}|</s>")
_OTHER_TOKEN = re.compile(r"<\|(?!(?:begin|end)_of_box)\w{1,40}\|>|<eo[ae]>")
# Names of fewer than four letters are HTML's, such as `<p>` and `<div>`.
_LEADING_ELEMENT = re.compile(
    r"(?i)\s*+<(?![\w:]{0,24}(?:answer|final|solution|output|respon|result|label|choice)"
    r"|strong|span|code|html|table)([a-z][\w:.-]{3,40})(?: [^<>]{0,200})?>(?=[^>])"
)


def remove_reasoning(reply: str) -> str:
    """Return `reply` without its reasoning, otherwise unchanged. Unclosed reasoning leaves ""."""
    *analysis, text = _FINAL_CHANNEL.split(reply)
    if not analysis and _OTHER_CHANNEL.match(text):
        return ""
    kept: list[str] = []
    start, is_open = 0, False
    has_closing_bracket_tag = "[/" in text
    for tag in _TAG.finditer(text):
        is_heading = tag[0][0] == "[" and not has_closing_bracket_tag and tag["name"] != "THINK"
        if is_heading or _is_mention(tag):
            continue
        closes = bool(tag["slash"] or tag["channel_end"] or _CLOSING_NAME.search(tag["name"] or ""))
        if closes and not is_open:
            kept.clear()  # the prompt opened the block, so everything before is reasoning
        elif not is_open:
            kept.append(text[start : tag.start()])
        start = tag.end()
        is_open = not closes
    if is_open:
        return ""
    if start or analysis:
        parts = [part.strip("\r\n") for part in kept if part.strip()]
        text = "\n".join([*parts, text[start:].lstrip("\r\n")])
    return _TRAILING_END.sub("", text)


def extract_message(reply: str) -> str:
    """Return the part of `reply` that can state an answer: its first turn, without reasoning."""
    text = remove_reasoning(reply).replace("\r\n", "\n")
    if "<" in text:
        text = _OTHER_TOKEN.sub("\n", _END_OF_TURN.split(text, maxsplit=1)[0])
    if element := _LEADING_ELEMENT.match(text):
        # An element of any name is reasoning if it is never closed, or if the message follows it.
        _, closing_tag, rest = text.partition(f"</{element[1]}>")
        if rest.strip() or not (closing_tag or element.end() == len(text.rstrip())):
            text = rest
    return text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{NARROW NO-BREAK SPACE}", " ")


def _is_mention(tag: re.Match[str]) -> bool:
    before = tag.string[max(0, tag.start() - 2) : tag.start()]
    return bool(_BEFORE_MENTION.search(before) and _AFTER_MENTION.match(tag.string, tag.end()))
