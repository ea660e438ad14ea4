"""The pieces that a prompt is made of, whatever its API."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw
from xxhash import xxh3_64_intdigest

from pipeline.dialects.decoding import MAX_DEPTH, TOO_DEEP, check_depth, load
from pipeline.dialects.media import media_kind, without_data
from pipeline.errors import BadRecord

NO_MARKER, SHORT_MARKER, LONG_MARKER = 0, 1, 2

_MARKER_KEYS = frozenset({"cache_control", "prompt_cache_breakpoint"})
# The model reads these as they are written, key order included.
_VERBATIM_KEYS = frozenset(
    {
        *("input_schema", "inputSchema", "parameters", "parametersJsonSchema", "input_examples"),
        *("schema", "output_schema", "responseJsonSchema", "input", "args", "arguments", "json", "response"),
    }
)
# How a provider reaches a remote tool. The model never sees these, and they hold credentials.
_CONNECTION_KEYS = frozenset(
    {
        *("headers", "extra_headers", "authorization", "authorization_token", "server_url", "domain_secrets"),
        *("api_key", "apiKey", "api_auth", "apiAuth", "auth_config", "authConfig", "streamableHttpTransport"),
    }
)
_SIGNATURE_KEYS = frozenset({"signature", "thoughtSignature", "thought_signature"})
_ENCRYPTED_KEYS = frozenset({"encrypted_content", "redactedContent", "encrypted_index"})
_OPAQUE_KEYS = _SIGNATURE_KEYS | _ENCRYPTED_KEYS
_ENCRYPTED_CHARS_PER_TOKEN = 6

_as_written = msgspec.json.Encoder().encode
_sorted = msgspec.json.Encoder(order="sorted").encode


class Block(msgspec.Struct, gc=False):
    kind: str
    path: str
    text: str
    marker: int = NO_MARKER
    name: str | None = None  # of a tool definition
    sorted_text: str | None = None  # the text with every key sorted, where that is different
    media_tokens: int = 0  # estimated for the images, files and encrypted text that `text` only names
    cites: bool = False  # a document with citations on, which changes Claude's system prompt


class Part(msgspec.Struct, gc=False):
    """The tool list, a separate system prompt, or one message."""

    role: str
    blocks: list[Block]
    label: str = ""  # what else tells two messages apart: the call that it answers, or its speaker's name


class PartReader:
    """Reads one field of a body. The same bytes always give the same part, so a part's key is their hash."""

    def __init__(self, name: str, read: Callable[[Raw], Part], *, is_message: bool = False) -> None:
        self.seed = xxh3_64_intdigest(name.encode())
        self.read = read
        self.is_message = is_message


Section = tuple[PartReader, list[Raw]]


def marker_of(fields: dict[str, Any]) -> int:
    return lifetime(fields.get("cache_control") or fields.get("prompt_cache_breakpoint"))


def lifetime(marker: Any) -> int:
    if not marker:
        return NO_MARKER
    return LONG_MARKER if isinstance(marker, dict) and marker.get("ttl") in ("1h", "12h", "3600s") else SHORT_MARKER


def mark_last(blocks: list[Block], marker: int) -> None:
    if marker and blocks:
        blocks[-1].marker = max(marker, blocks[-1].marker)


def json_block(kind: str, path: str, value: Any) -> Block:
    """A block whose text is compact JSON: envelope keys sorted, with no markers, nulls, credentials or binary data."""
    block = Block(kind, path, "")
    try:
        envelope = _envelope(value, block)
        rendered, canonical = _as_written(envelope), _sorted(envelope)
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    if len(rendered) > 2 * MAX_DEPTH and rendered.count(b"{") + rendered.count(b"[") > MAX_DEPTH:
        check_depth(envelope)
    block.text = rendered.decode()
    if canonical != rendered:
        block.sorted_text = canonical.decode()
    return block


def call_block(path: str, call: dict[str, Any], holder: dict[str, Any]) -> Block:
    """A tool call whose arguments, in `holder`, are JSON inside a string. Only the canonical form looks inside."""
    block = json_block("tool_use", path, call)
    written = holder.get("arguments")
    if isinstance(written, str):
        try:
            in_order = _sorted(load(written)).decode() if written else written
        except (BadRecord, RecursionError):
            return block  # models do write broken JSON
        if in_order != written:
            holder["arguments"] = in_order
            resorted = json_block("tool_use", path, call)
            block.sorted_text = resorted.sorted_text or resorted.text
    return block


def digest(data: str) -> str:
    return f"xxh3:{xxh3_64_intdigest(data.encode()):016x}"


def _envelope(value: Any, block: Block) -> Any:
    """A tidy copy of the value. The markers and media found on the way are noted on the block."""
    if type(value) is list:
        return [_envelope(item, block) for item in value]
    if type(value) is not dict:
        return value
    if medium := media_kind(value):
        value, tokens = without_data(value, medium, digest)
        block.media_tokens += tokens
    tidy = {}
    for key in sorted(value):
        item = value[key]
        if item is None or key in _CONNECTION_KEYS:
            continue
        if key in _MARKER_KEYS:
            block.marker = max(block.marker, lifetime(item))
            continue
        if type(item) is str:
            if key in _OPAQUE_KEYS or (key == "data" and _is_encrypted(value)):
                block.media_tokens += 0 if key in _SIGNATURE_KEYS else len(item) // _ENCRYPTED_CHARS_PER_TOKEN
                item = digest(item)
        elif key not in _VERBATIM_KEYS:
            if key == "citations" and type(item) is dict and item.get("enabled"):
                block.cites = True
            item = _envelope(item, block)
        tidy[key] = item
    return tidy


def _is_encrypted(fields: dict[str, Any]) -> bool:
    return fields.get("type") in ("redacted_thinking", "reasoning.encrypted")
