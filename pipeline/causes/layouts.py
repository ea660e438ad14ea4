"""The corrected request, in the syntax of the API that the group calls."""

from typing import NamedTuple

from pipeline.providers.rules import CacheRule
from pipeline.result import Cause

_MOVED: dict[Cause, str] = {
    "timestamp": "‹timestamp›",
    "random_id": "‹id›",
    "per_user_value": "‹per-user value›",
    "dynamic_content": "‹changing text›",
}
_MARKED: tuple[Cause, ...] = ("no_breakpoint", "misplaced_breakpoint", "marker_dropped", "expired", "overpaid_lifetime")


class _Syntax(NamedTuple):
    system: str  # with a place for its blocks
    messages: str  # the list's name
    user: str  # likewise
    text: str  # likewise, and for what marks it
    opens_messages: bool = False


_ANTHROPIC = _Syntax(
    '"system": [%s]', "messages", '{"role": "user", "content": [%s]}', '{"type": "text", "text": "%s"%s}'
)
_SYNTAX = {
    "anthropic": _ANTHROPIC,
    "openai_chat": _ANTHROPIC._replace(system='{"role": "system", "content": [%s]}', opens_messages=True),
    "openai_responses": _Syntax(
        '{"role": "developer", "content": [%s]}',
        "input",
        _ANTHROPIC.user,
        '{"type": "input_text", "text": "%s"%s}',
        True,
    ),
    "bedrock_converse": _ANTHROPIC._replace(text='{"text": "%s"%s}'),
    "gemini": _Syntax(
        '"systemInstruction": {"parts": [%s]}', "contents", '{"role": "user", "parts": [%s]}', '{"text": "%s"%s}'
    ),
}


def layout_for(cause: Cause, variety: str | None, api: str, rule: CacheRule, *, turns: bool, long: bool) -> str | None:
    """`turns`: the group has conversations. `long`: its markers should ask for the long lifetime."""
    if variety == "retention":
        return '"prompt_cache_retention": "24h"'
    if variety == "cache_key":
        return '"prompt_cache_key": "‹one name for this prompt›"'
    if cause == "unread_writes" and rule.implicit_marker:
        return '"prompt_cache_options": {"mode": "explicit"}'
    last = (
        "‹temporary text›" if variety == "annotated" else "‹instruction›" if cause == "side_call" else _MOVED.get(cause)
    )
    if variety in ("hoisted", "growing") or (last is None and cause not in _MARKED):
        return None

    syntax = _SYNTAX.get(api, _SYNTAX["openai_chat"])

    def block(text: str, marked: bool, long: bool = long and variety != "head") -> str:
        if not marked or rule.kind != "breakpoint":
            return syntax.text % (text, "")
        if api == "bedrock_converse":
            return syntax.text % (text, "") + ',\n    {"cachePoint": {"type": "default"%s}}' % (', "ttl": "1h"' * long)
        if rule.implicit_marker or not rule.long_renews:
            return syntax.text % (
                text,
                ',\n    "prompt_cache_breakpoint": {"mode": "explicit"%s}' % (', "ttl": "12h"' * long),
            )
        return syntax.text % (text, ',\n    "cache_control": {"type": "ephemeral"%s}' % (', "ttl": "1h"' * long))

    if variety == "conversation":
        messages = [syntax.user % block(f"{last} ‹first message›", turns), *["‹later turns›"] * turns]
    else:
        newest = [block("‹newest message›", turns), *([block(last, False)] if last else [])]
        messages = [*["‹earlier turns, unchanged›"] * turns, syntax.user % ",\n    ".join(newest)]
    system = syntax.system % block("‹shared text›", True, long)
    listed = ",\n  ".join([system, *messages] if syntax.opens_messages else messages)
    lines = [] if syntax.opens_messages else [system]
    lines += ['"prompt_cache_options": {"mode": "explicit"}'] * (rule.implicit_marker and not turns)
    return ",\n".join([*lines, f'"{syntax.messages}": [\n  {listed}\n]'])
