"""Every log format, in the order in which they are tried."""

import re
from typing import TYPE_CHECKING

from pipeline.call import Fidelity
from pipeline.errors import CacheleakError
from pipeline.formats import (
    batch,
    bedrock,
    captures,
    langfuse,
    langsmith,
    litellm,
    native,
    openinference,
    openrouter,
    otel_genai,
)
from pipeline.formats.base import Format
from pipeline.formats.described import described_format, presets
from pipeline.formats.field_paths import FieldPaths
from pipeline.validation import suggestion

if TYPE_CHECKING:
    from pipeline.settings import Settings

FORMATS = {
    log_format.name: log_format
    for log_format in (
        litellm.PAYLOADS,
        litellm.SPEND_LOG,
        bedrock.BEDROCK,
        openrouter.OPENROUTER,
        openinference.OPENINFERENCE,
        langfuse.LANGFUSE,
        otel_genai.GENAI,  # takes any span that the three above do not
        otel_genai.GENAI_EVENTS,
        langsmith.LANGSMITH,
        captures.HAR,
        captures.CLAUDE_TRACE,
        batch.BATCH,
        *(described_format(name, FieldPaths()) for name in presets()),
        native.NATIVE,  # last, since other formats have a `request` or `messages` too
    )
}

# Known by the hour's folder or by the request's id, since people have `data/` folders of their own.
_ATTACHMENT = re.compile(
    r"(?:^|/)(?:(?:\d\d/data/[^/]+|data/[0-9a-f-]{36})_(?:input|output)\.[\w.]+|amazon-bedrock-logs-permission-check)$"
)


def formats_for(settings: "Settings") -> list[Format]:
    """The formats to try: the user's own first, or only the one that `--format` names."""
    own = {name: described_format(name, paths) for name, paths in settings.formats.items()}
    formats = own | {name: log_format for name, log_format in FORMATS.items() if name not in own}
    if settings.format is None:
        return list(formats.values())
    if settings.format not in formats:
        raise CacheleakError(f"There is no log format {settings.format!r}. {suggestion(settings.format, formats)}")
    forced = formats[settings.format]
    return [forced, otel_genai.GENAI_EVENTS] if forced is otel_genai.GENAI else [forced]


def is_attachment(path: str) -> bool:
    """Whether a file is one that Bedrock writes beside its logs. A large body would pass for a bare request."""
    return _ATTACHMENT.search(path) is not None


def capture_advice(log_format: str, fidelity: Fidelity) -> str | None:
    """The setting that would make this format's bodies more faithful, if there is one."""
    return FORMATS[log_format].advice.get(fidelity) if log_format in FORMATS else None
