"""The table of APIs, and which of them a body is written for."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Raw

from pipeline.dialects import anthropic, bedrock_converse, gemini, openai_chat, openai_responses
from pipeline.dialects.blocks import Section
from pipeline.dialects.body import Body, items, present
from pipeline.dialects.decoding import as_list, as_object, load, opens_with
from pipeline.dialects.settings import Settings


class Api(NamedTuple):
    name: str
    sections: Callable[[Body, str | None], list[Section]]  # in the provider's order
    settings: Callable[[dict[str, Any]], Settings]
    setting_fields: Callable[[Body], dict[str, Any]] | None = None  # those that are not a field of their own


ANTHROPIC = Api("anthropic", anthropic.sections, anthropic.settings)
OPENAI_CHAT = Api("openai_chat", openai_chat.sections, openai_chat.settings)
OPENAI_RESPONSES = Api(
    "openai_responses", openai_responses.sections, openai_responses.settings, openai_responses.setting_fields
)
BEDROCK_CONVERSE = Api(
    "bedrock_converse", bedrock_converse.sections, bedrock_converse.settings, bedrock_converse.setting_fields
)
GEMINI = Api("gemini", gemini.sections, gemini.settings, gemini.setting_fields)

_CLAUDE_HOSTS = ("anthropic", "bedrock", "vertex")
_MAY_BE_CONVERSE = ("bedrock", "unknown", None)
_TOOL_SHAPE = re.compile(rb'"(input_schema|function)"\s*:')
_CHAT_BLOCKS = ("image_url", "input_audio", "file")


def recognise(body: Body, provider: str | None) -> tuple[Api, Body]:
    """The API, and the body without any wrapper. The provider decides only where the shape fits several."""
    if body.messages or present(body.system):
        return _message_api(body, provider), body
    if body.input or present(body.instructions) or present(body.previous_response_id):
        return OPENAI_RESPONSES, body
    if body.contents or _any_present(body.request, body.system_instruction, body.snake_system_instruction):
        return GEMINI, gemini.unwrapped(body)
    return OPENAI_RESPONSES if opens_with(body.prompt, b"{") else OPENAI_CHAT, body


def _any_present(*fields: Raw) -> bool:
    return any(fields) and any(map(present, fields))


def _message_api(body: Body, provider: str | None) -> Api:
    if body.anthropic_version and present(body.anthropic_version):
        return ANTHROPIC
    if _any_present(body.inference_config, body.tool_config, body.additional_fields):
        return BEDROCK_CONVERSE
    messages = items(body.messages)
    # Converse has no `max_tokens`, which Anthropic requires.
    may_be_converse = provider in _MAY_BE_CONVERSE and not _any_present(body.max_tokens, body.tools)
    if may_be_converse and bedrock_converse.has_untyped_blocks(messages[0] if messages else body.system):
        return BEDROCK_CONVERSE
    if body.system and present(body.system):
        return ANTHROPIC
    if body.tools and (shape := _TOOL_SHAPE.search(memoryview(body.tools))):
        return ANTHROPIC if shape[1] == b"input_schema" else OPENAI_CHAT
    if provider not in _CLAUDE_HOSTS or not messages:
        return OPENAI_CHAT
    first = as_object(load(messages[0]))
    is_chat = (
        first.get("role") in ("system", "developer")
        or "cache_control" in first
        or any(as_object(block).get("type") in _CHAT_BLOCKS for block in as_list(first.get("content")))
    )
    return OPENAI_CHAT if is_chat else ANTHROPIC
