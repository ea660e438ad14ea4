"""A request in each API's own shape."""

import json

# Where each API keeps its tools and its conversation.
TOOLS_PATH = {"converse": "toolConfig"}
HISTORY_PATH = {"responses": "input", "gemini": "contents"}


def body_of(request):
    shape = {"anthropic": _anthropic, "chat": _chat, "responses": _responses, "converse": _converse, "gemini": _gemini}
    return _present(shape[request.target.api](request))


def _present(fields):
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _marker(block, target):
    if not block.marker:
        return {}
    long = block.marker == "long"
    if target.cache == "boundary":
        return {"prompt_cache_breakpoint": {"mode": "explicit"} | ({"ttl": "12h"} if long else {})}
    return {"cache_control": {"type": "ephemeral"} | ({"ttl": "1h"} if long else {})}


def _is_plain(blocks):
    return len(blocks) == 1 and blocks[0].kind == "text" and not blocks[0].marker


def _anthropic(request):
    def content(blocks):
        if _is_plain(blocks):
            return blocks[0].text
        return [_anthropic_block(block) | _marker(block, request.target) for block in blocks]

    settings = request.settings
    return {
        "model": request.target.model,
        "max_tokens": settings.get("max_tokens", 16_000),
        "tools": content(request.tools),
        "system": content(request.system.blocks),
        "messages": [{"role": turn.role, "content": content(turn.blocks)} for turn in request.messages],
        "tool_choice": settings.get("tool_choice") and {"type": settings["tool_choice"]},
        "thinking": settings.get("thinking") and {"type": "enabled", "budget_tokens": settings["thinking"]},
        "output_config": _present({"effort": settings.get("effort")}),
        "cache_control": {"type": "ephemeral"} if settings.get("automatic_marker") else None,
    }


def _anthropic_block(block):
    match block.kind:
        case "tool":
            return _declaration(block, "input_schema") | ({"defer_loading": True} if block.deferred else {})
        case "call":
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": json.loads(block.text)}
        case "result":
            return {"type": "tool_result", "tool_use_id": block.id, "content": block.text}
        case "thinking":
            return {"type": "thinking", "thinking": block.text, "signature": "c2lnbmVk"}
        case "image":
            return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": block.text}}
    return {"type": "text", "text": block.text}


def _declaration(tool, schema_key):
    return {"name": tool.name, "description": tool.description, schema_key: json.loads(tool.text)}


def _openai_content(blocks, part_type, target):
    if len(blocks) == 1 and not blocks[0].marker:
        return blocks[0].text
    return [{"type": part_type, "text": block.text} | _marker(block, target) for block in blocks]


def _openai_settings(request):
    settings = request.settings
    return {
        "model": request.target.model,
        "tool_choice": settings.get("tool_choice"),
        "prompt_cache_key": settings.get("cache_key"),
        "prompt_cache_retention": settings.get("retention"),
        "prompt_cache_options": _present({"mode": settings.get("cache_mode")}),
    }


def _of_kind(turn, kind):
    return [block for block in turn.blocks if block.kind == kind]


def _chat(request):
    messages = []
    for turn in (request.system, *request.messages):
        for result in _of_kind(turn, "result"):
            content = _openai_content([result], "text", request.target)
            messages.append({"role": "tool", "tool_call_id": result.id, "content": content})
        said = {
            "content": _openai_content(_of_kind(turn, "text"), "text", request.target),
            "reasoning_content": "".join(block.text for block in _of_kind(turn, "thinking")) or None,
            "tool_calls": [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.text}}
                for call in _of_kind(turn, "call")
            ],
        }
        if _present(said):
            messages.append({"role": turn.role} | _present(said))
    return _openai_settings(request) | {
        "messages": messages,
        "tools": [{"type": "function", "function": _declaration(tool, "parameters")} for tool in request.tools],
        "reasoning_effort": request.settings.get("effort"),
    }


def _responses(request):
    # `instructions` cannot hold a marker or several blocks.
    instructions = request.system.blocks[0].text if _is_plain(request.system.blocks) else None
    items = []
    for turn in request.messages if instructions else (request.system, *request.messages):
        if texts := _of_kind(turn, "text"):
            part_type = "output_text" if turn.role == "assistant" else "input_text"
            role = "developer" if turn.role == "system" else turn.role
            items.append({"role": role, "content": _openai_content(texts, part_type, request.target)})
        for call in _of_kind(turn, "call"):
            items.append({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.text})
        for result in _of_kind(turn, "result"):
            output = _openai_content([result], "input_text", request.target)
            items.append({"type": "function_call_output", "call_id": result.id, "output": output})
    return _openai_settings(request) | {
        "instructions": instructions,
        "input": items,
        "tools": [{"type": "function"} | _declaration(tool, "parameters") for tool in request.tools],
        "reasoning": _present({"effort": request.settings.get("effort")}),
    }


def _converse(request):
    def content(blocks):
        listed = []
        for block in blocks:
            listed.append(_converse_block(block))
            if block.marker:
                listed.append({"cachePoint": {"type": "default"} | ({"ttl": "1h"} if block.marker == "long" else {})})
        return listed

    choice = request.settings.get("tool_choice")
    return {
        "modelId": request.target.model,
        "system": content(request.system.blocks),
        "messages": [{"role": turn.role, "content": content(turn.blocks)} for turn in request.messages],
        "toolConfig": _present({"tools": content(request.tools), "toolChoice": choice and {choice: {}}}),
        "inferenceConfig": {"maxTokens": 4096},
    }


def _converse_block(block):
    match block.kind:
        case "tool":
            schema = {"json": json.loads(block.text)}
            return {"toolSpec": {"name": block.name, "description": block.description, "inputSchema": schema}}
        case "call":
            return {"toolUse": {"toolUseId": block.id, "name": block.name, "input": json.loads(block.text)}}
        case "result":
            return {"toolResult": {"toolUseId": block.id, "content": [{"text": block.text}]}}
    return {"text": block.text}


def _gemini(request):
    declarations = [_declaration(tool, "parameters") for tool in request.tools]
    return {
        "model": request.target.model,
        "systemInstruction": _present({"parts": [_gemini_part(block) for block in request.system.blocks]}),
        "contents": [
            {"role": "model" if turn.role == "assistant" else "user", "parts": [*map(_gemini_part, turn.blocks)]}
            for turn in request.messages
        ],
        "tools": [{"functionDeclarations": declarations}] if declarations else None,
    }


def _gemini_part(block):
    match block.kind:
        case "call":
            return {"functionCall": {"id": block.id, "name": block.name, "args": json.loads(block.text)}}
        case "result":
            return {"functionResponse": {"id": block.id, "name": block.name, "response": {"output": block.text}}}
    return {"text": block.text}
