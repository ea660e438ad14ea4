"""What the APIs' settings share. A setting at its default is None, since stating it equals leaving it out."""

from typing import Any

from pipeline.dialects.blocks import digest, json_block
from pipeline.dialects.decoding import as_object, as_text
from pipeline.dialects.usage import count

Settings = dict[str, Any]

_CHOICE_MODES = {"auto": None, "any": "required", "mode_unspecified": None}


def tool_choice(choice: Any) -> str | None:
    """One of "none", "required", "allowed_tools" and "tool:<name>"."""
    fields = as_object(choice)
    if name := as_text(as_object(fields.get("function")).get("name") or fields.get("name")):
        return f"tool:{name}"
    mode = (as_text(fields.get("type") or choice) or "auto").lower()
    return _CHOICE_MODES.get(mode, mode)


def thinking_mode(mode: Any, budget: Any) -> Settings | None:
    if not as_text(mode) or mode == "disabled":
        return None
    return stated({"type": mode, "budget_tokens": count(budget) or None})


def schema_summary(response_format: Any) -> Settings | None:
    """A response schema is prompt text, which settings must not hold, so it is given by its hash and length."""
    if not response_format or as_object(response_format).get("type") == "text":
        return None
    text = json_block("other", "", response_format).text
    return {"hash": digest(text), "chars": len(text)}


def stated(*layers: Settings) -> Settings:
    """The settings that are not at their default. Later layers win."""
    return {name: value for layer in layers for name, value in layer.items() if value is not None}
