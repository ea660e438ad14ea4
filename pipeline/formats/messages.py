"""Prompts as tracing tools log them, put back into a provider's shape."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from pipeline.call import Fidelity
from pipeline.dialects.body import Body, decode_body, items, present
from pipeline.dialects.decoding import as_list, as_object, dump, load
from pipeline.formats.calls import any_body
from pipeline.formats.record import mapping, parsed, record_of, sequence

Logged = tuple[Body | None, Fidelity]

NO_BODY: Logged = (None, "absent")
_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_RESPONSES_ITEM = re.compile(rb'"type": ?"(function_call|function_call_output|input_text|output_text|reasoning)"')
_TOOL_RESULT = re.compile(rb'"(tool_call_id|tool_use_id|call_id)": ?"')
_MOST_INDEX_DIGITS = 6


def from_arguments(logged: Any) -> Logged:
    """An SDK call's arguments or its message list, in the provider's own shape, OpenTelemetry's or LangChain's."""
    body = any_body(logged)
    if not body.has_prompt:
        return NO_BODY
    messages = items(body.messages)
    if not messages:
        return body, "exact"
    first = record_of(messages[0]).fields
    if "parts" in first and "role" in first:
        body.messages = _encoded([_from_parts(load(message)) for message in messages])
        return body, "normalised"
    if "role" not in first and first.keys().isdisjoint(("call_id", "encrypted_content", "summary")):
        converted = [_from_langchain(message) for entry in messages for message in as_list(load(entry))]
        if not converted or not all(message["role"] for message in converted):
            return NO_BODY
        body.messages = _encoded(converted)
    elif not present(body.tools):
        _lift_tool_schemas(body, messages)
    if body.model is None and any(_RESPONSES_ITEM.search(message) for message in messages[-2:]):
        body.input, body.messages = body.messages, None
    return body, "exact"


def from_parts(messages: Any, system: Any, tools: Any) -> Logged:
    """OpenTelemetry's `{role, parts}` messages."""
    converted = [_from_parts(message) for message in sequence(messages)]
    if not converted:
        return NO_BODY
    instructions = parsed(system)
    blocks = [_block(part) for part in instructions] if type(instructions) is list else system
    return assembled(converted, sequence(tools), blocks)


def assembled(messages: list[dict[str, Any]], tools: list[Any], system: Any = None) -> Logged:
    """A body from its pieces. Calls to tools that it does not define show that the logger left the tools out."""
    if not messages:
        return NO_BODY
    body = decode_body(
        {"messages": messages} | ({"tools": tools} if tools else {}) | ({"system": system} if system else {})
    )
    return body, "partial" if not tools and any(map(_calls_a_tool, messages)) else "normalised"


def lacks_tools(body: Body) -> bool:
    """Whether a body that is only part of the request has just used a tool that it does not define."""
    recent = items(body.messages or body.input)[-2:]
    return not body.model_name and not present(body.tools) and any(map(_TOOL_RESULT.search, recent))


def lift_system(body: Body) -> None:
    """Undo a logger's moving of Claude's `system` into the messages, so that paths point into what was sent."""
    messages = items(body.messages)
    if messages and not body.system:
        first = record_of(messages[0])
        if first.get("role") == "system" and first.fields.keys() == {"role", "content"}:
            body.system, body.messages = first.fields["content"], messages[1:]


def add_fields(body: Body, fields: Body) -> Body:
    """The body, with the fields that were logged apart from it."""
    own = {name: value for name, value in msgspec.structs.asdict(body).items() if value}
    return msgspec.structs.replace(fields, **own)


def indexed(attributes: Mapping[str, Any], prefix: str) -> list[dict[str, Any]]:
    """The entries of a list that was flattened into keys such as `prefix.10.role`, in numerical order."""
    entries: dict[int, dict[str, Any]] = {}
    start = len(prefix) + 1
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, name = key[start:].partition(".")
            if index.isdecimal() and len(index) <= _MOST_INDEX_DIGITS:
                entries.setdefault(int(index), {})[name] = value
    return [entries[index] for index in sorted(entries)]


def chat_message(role: Any, content: Any, tool_calls: list[dict[str, Any]], tool_call_id: Any) -> dict[str, Any]:
    message = {"role": role, "content": content}
    if tool_calls:
        message["tool_calls"] = tool_calls
    if tool_call_id:
        message["tool_call_id"] = tool_call_id
    return message


def tool_call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    spelt = arguments if type(arguments) is str else dump(arguments).decode()
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": spelt}}


def _encoded(messages: list[dict[str, Any]]) -> list[Raw]:
    return [Raw(dump(message)) for message in messages]


def _calls_a_tool(message: dict[str, Any]) -> bool:
    content = message.get("content")
    return "tool_calls" in message or (
        type(content) is list and any(type(block) is dict and block.get("type") == "tool_use" for block in content)
    )


def _from_parts(logged: Any) -> dict[str, Any]:
    message = mapping(logged)
    if "parts" not in message:
        return message
    blocks = [_block(part) for part in sequence(message["parts"])]
    is_plain = len(blocks) == 1 and blocks[0].get("type") == "text"
    return {"role": message.get("role"), "content": blocks[0].get("text") if is_plain else blocks}


def _block(logged: Any) -> dict[str, Any]:
    part = logged if type(logged) is dict else {"type": "text", "content": logged}
    match part.get("type", "text" if "text" in part else None):
        case "text":
            return {"type": "text", "text": part.get("content", part.get("text"))}
        case "tool_call":
            arguments = parsed(part.get("arguments"))
            return {"type": "tool_use", "id": part.get("id"), "name": part.get("name"), "input": arguments}
        case "tool_call_response":
            content = part.get("response", part.get("result"))
            return {"type": "tool_result", "tool_use_id": part.get("id"), "content": content}
        case "reasoning":
            return {"type": "thinking", "thinking": part.get("content")}
        case "blob":
            source = {"type": "base64", "media_type": part.get("mime_type"), "data": part.get("content")}
            return {"type": "image" if part.get("modality") == "image" else "document", "source": source}
        case "uri" if part.get("modality") == "image":
            return {"type": "image", "source": {"type": "url", "url": part.get("uri")}}
    return part


def _from_langchain(logged: Any) -> dict[str, Any]:
    message = as_object(logged)
    fields = as_object(message.get("kwargs") or message.get("data")) or message
    class_name = str(as_list(message.get("id") or "")[-1]).removesuffix("Message").lower() if "lc" in message else None
    kind = fields.get("role") or fields.get("type") or class_name
    content = fields.get("content")
    calls = [as_object(call) for call in as_list(fields.get("tool_calls"))]
    if _calls_a_tool({"content": content}):
        calls = []  # Claude's are in the content as well
    return chat_message(
        _LANGCHAIN_ROLES.get(kind, kind) if type(kind) is str else None,
        content,
        [
            call if "function" in call else tool_call(call.get("id"), call.get("name"), call.get("args"))
            for call in calls
        ],
        fields.get("tool_call_id"),
    )


def _lift_tool_schemas(body: Body, messages: list[Raw]) -> None:
    """LangChain's callback appends the tools as `tool` messages, which would make every turn look like an edit."""
    tools: list[Any] = []
    for message in map(record_of, reversed(messages)):
        if message.get("role") != "tool" or "tool_call_id" in message.fields:
            break
        schema = message.mapping("content")
        if "name" not in schema and "function" not in schema:
            break
        tools.append(schema)
    if tools:
        body.tools, body.messages = Raw(dump(tools[::-1])), messages[: -len(tools)]
