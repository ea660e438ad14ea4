"""Every log format, in the order in which they are tried."""

import re
from typing import TYPE_CHECKING

from pipeline.call import Fidelity
from pipeline.errors import CacheleakError
from pipeline.formats.base import Format
from pipeline.formats.native import NATIVE

if TYPE_CHECKING:
    from pipeline.settings import Settings

FORMATS = {log_format.name: log_format for log_format in (NATIVE,)}

_ATTACHMENT = re.compile(
    r"(^|[/\\])(data[/\\][^/\\]+_(input|output)\.\w+(\.gz)?|amazon-bedrock-logs-permission-check)$"
)


def formats_for(settings: "Settings") -> list[Format]:
    """The formats to try: the user's own first, or only the one that `--format` names."""
    formats = FORMATS
    if settings.format is None:
        return list(formats.values())
    if settings.format not in formats:
        raise CacheleakError(f"There is no log format {settings.format!r}. Choose from: {', '.join(sorted(formats))}.")
    return [formats[settings.format]]


def is_attachment(path: str) -> bool:
    """Whether a file is one that Bedrock writes beside its logs. A large body would pass for a bare request."""
    return _ATTACHMENT.search(path) is not None


def capture_advice(log_format: str, fidelity: Fidelity) -> str | None:
    """The setting that would make this format's bodies more faithful, if there is one."""
    return FORMATS[log_format].advice.get(fidelity) if log_format in FORMATS else None
