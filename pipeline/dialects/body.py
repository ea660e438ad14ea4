"""A request body of any API, split but not yet parsed."""

from typing import Any

import msgspec
from msgspec import Raw

from pipeline.dialects.decoding import Json, as_text, decode, dump, load, opens_with

ABSENT = Raw()
# Every JSON type is allowed, so that an odd value never fails the record that holds the body.
Items = list[Raw] | str | dict[str, Any] | float | bool | None

_CAMEL_CASE = {
    "model_id": "modelId",
    "tool_config": "toolConfig",
    "inference_config": "inferenceConfig",
    "additional_fields": "additionalModelRequestFields",
    "output_format_config": "outputConfig",
    "system_instruction": "systemInstruction",
    "generation_config": "generationConfig",
    "cached_content": "cachedContent",
    "snake_system_instruction": "system_instruction",
    "snake_tool_config": "tool_config",
    "snake_generation_config": "generation_config",
    "snake_cached_content": "cached_content",
}


class Body(msgspec.Struct, kw_only=True, gc=False, omit_defaults=True, rename=_CAMEL_CASE):
    """Fields stay raw JSON, since most were seen before and are only hashed. An absent one is empty."""

    model: Any = None
    model_id: Any = None

    system: Raw = ABSENT
    tools: Raw = ABSENT
    messages: Items = None
    functions: Raw = ABSENT
    prompt: Raw = ABSENT
    instructions: Raw = ABSENT
    input: Items = None
    contents: Items = None
    system_instruction: Raw = ABSENT
    snake_system_instruction: Raw = ABSENT
    request: Raw = ABSENT  # the Gemini CLI wraps its body in this
    config: Raw = ABSENT  # Google's SDK takes all but the contents in this

    max_tokens: Raw = ABSENT
    tool_choice: Raw = ABSENT
    function_call: Raw = ABSENT
    parallel_tool_calls: Raw = ABSENT
    thinking: Raw = ABSENT
    reasoning: Raw = ABSENT
    reasoning_effort: Raw = ABSENT
    output_config: Raw = ABSENT
    output_format: Raw = ABSENT
    response_format: Raw = ABSENT
    text: Raw = ABSENT
    verbosity: Raw = ABSENT
    speed: Raw = ABSENT
    service_tier: Raw = ABSENT
    inference_geo: Raw = ABSENT
    context_management: Raw = ABSENT
    cache_control: Raw = ABSENT
    prompt_cache_key: Raw = ABSENT
    cache_salt: Raw = ABSENT
    prompt_cache_options: Raw = ABSENT
    prompt_cache_retention: Raw = ABSENT
    previous_response_id: Raw = ABSENT
    conversation: Raw = ABSENT
    thread: Raw = ABSENT
    previous_interaction_id: Raw = ABSENT
    anthropic_version: Raw = ABSENT

    tool_config: Raw = ABSENT
    snake_tool_config: Raw = ABSENT
    inference_config: Raw = ABSENT
    additional_fields: Raw = ABSENT
    output_format_config: Raw = ABSENT
    generation_config: Raw = ABSENT
    snake_generation_config: Raw = ABSENT
    cached_content: Raw = ABSENT
    snake_cached_content: Raw = ABSENT

    metadata: Raw = ABSENT  # for labels only; never stored

    @property
    def model_name(self) -> str | None:
        return as_text(self.model) or as_text(self.model_id)

    @property
    def has_prompt(self) -> bool:
        """Whether this is a request body at all, and not just some JSON object."""
        return bool(
            items(self.messages)
            or items(self.input)
            or items(self.contents)
            or any(map(present, (self.prompt, self.system, self.instructions)))
            or (self.model_name and inner_body(self.request).contents)
        )


_BODY: msgspec.json.Decoder[Body | list[Raw]] = msgspec.json.Decoder(Body | list[Raw])


def decode_body(source: Json | dict[str, Any] | list[Any]) -> Body:
    """A list is taken as a list of messages. Raises BadRecord for anything but an object or a list."""
    body = decode(_BODY, dump(source) if isinstance(source, dict | list) else source)
    return Body(messages=body) if isinstance(body, list) else body


def inner_body(field: Raw) -> Body:
    return decode_body(field) if opens_with(field, b"{") else Body()


def items(field: Items) -> list[Raw]:
    """The messages of a field, of which a lone string or object is the only one."""
    if isinstance(field, list):
        return field
    return [Raw(dump(field))] if field and isinstance(field, str | dict) else []


def present(field: Raw) -> bool:
    """False for a field that is absent, null or empty."""
    return len(field) > 8 or (len(field) > 0 and bool(load(field)))
