"""One whole prompt as Python objects, for the tools that look at a few requests."""

from typing import NamedTuple

from pipeline.dialects.apis import recognise
from pipeline.dialects.blocks import Block, Part
from pipeline.dialects.body import Body
from pipeline.dialects.options import read_options
from pipeline.dialects.settings import Settings
from pipeline.providers.identity import identify

__all__ = ["Block", "Part", "Prompt", "read_prompt"]


class Prompt(NamedTuple):
    api: str
    settings: Settings
    parts: list[Part]  # in the provider's order; every logged message is one, even if it has no blocks


def read_prompt(body: Body, provider: str | None = None) -> Prompt:
    """Paths hold each message's index. Without a provider, the model's name decides it."""
    provider, _ = identify(provider, body.model_name)
    api, body = recognise(body, provider)
    parts: list[Part] = []
    messages = 0
    for reader, raws in api.sections(body, provider):
        for raw in raws:
            part = reader.read(raw)
            if reader.is_message:
                for block in part.blocks:
                    block.path = block.path.replace("{}", str(messages), 1)
                messages += 1
            if part.blocks or reader.is_message:
                parts.append(part)
    options = read_options(api, body)
    if any(block.cites for part in parts for block in part.blocks):
        options = options.with_citations()
    return Prompt(api.name, dict(options.settings), parts)
