"""Images, documents, audio and video: their data is hashed and their tokens are estimated."""

import base64
import binascii
import io
import math
import re
from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

_TYPES = {
    "image": "image",
    "image_url": "image",
    "input_image": "image",
    "computer_screenshot": "image",
    "image_generation_call": "image",
    "document": "document",
    "document_url": "document",
    "file": "document",
    "input_file": "document",
    "input_audio": "audio",
    "audio_url": "audio",
    "video_url": "video",
}
# Converse and Gemini name the kind by the block's key.
_GEMINI_KEYS = ("inlineData", "fileData", "inline_data", "file_data")
_KEYS = frozenset({"image", "document", "video", "audio", *_GEMINI_KEYS})
_DATA_KEYS = ("data", "bytes", "file_data", "result", "input_audio", "base64", "image")
_MEDIA_TYPE_KEYS = ("media_type", "mimeType", "mime_type", "mediaType")

_HEADER_CHARS = 1 << 18  # a photograph's size comes after its metadata
_PDF_PAGE = re.compile(rb"/Type\s{0,4}/Page\b")

_TYPICAL_TOKENS = {"image": 1000, "document": 2000, "audio": 500, "video": 3000}
_PAGE_TOKENS = {"claude": 2000, "openai": 1000, "gemini": 560}
_BYTES_PER_TOKEN = {"document": 4, "audio": 500, "video": 500}
_GEMINI_IMAGE_TOKENS = 1120
_LOW_DETAIL_TOKENS = 85
# The side of a patch in pixels, the longest side before scaling down, and the most patches.
_PATCHES = {"claude": (28, 1568, 1568), "openai": (32, 2048, 1536)}


def media_kind(fields: Fields) -> str | None:
    """What a block holds, or None where it is no medium or is a document given as plain text."""
    name = fields.get("type")
    if name is None:
        if _KEYS.isdisjoint(fields):
            return None
        name = next((key for key in sorted(fields) if key in _KEYS and type(fields[key]) is dict), None)
        kind = "document" if name in _GEMINI_KEYS else name
        source = fields[name].get("source") if name else None
    else:
        kind = _TYPES.get(name) if type(name) is str else None
        source = fields.get("source") if kind else None
    if type(source) is dict and (source.get("type") in ("text", "content") or "text" in source or "content" in source):
        return None
    return kind


def without_data(fields: Fields, kind: str, digest: Callable[[str], str]) -> tuple[Fields, int]:
    """A copy with the digest in place of the data, and an estimate of what the data costs in tokens."""
    found = {"data": "", "media_type": "", "detail": ""}

    def strip(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {inner: strip(inner, item) for inner, item in value.items()}
        if not isinstance(value, str):
            return value
        if value.startswith("data:") and (comma := value.find(",", 0, 200)) > 0:
            found.update(data=value[comma + 1 :], media_type=value[5:comma])
            return value[: comma + 1] + digest(found["data"])
        if value.startswith("http"):
            # The query of a signed address is a credential.
            address, mark, query = value.partition("?")
            return address + mark + digest(query) if query else value
        if key in _DATA_KEYS:
            found["data"] = value
            return digest(value)
        if key in _MEDIA_TYPE_KEYS or key == "detail":
            found["detail" if key == "detail" else "media_type"] = value
        return value

    stripped = strip("", fields)
    family = found["media_type"].partition("/")[0]
    kind = family if family in _TYPICAL_TOKENS else kind
    return stripped, _tokens(kind, _vendor(fields), found["data"], found["detail"])


def _vendor(fields: Fields) -> str:
    """Whose way of counting fits the block's shape."""
    if "type" not in fields and any(key in fields for key in _GEMINI_KEYS):
        return "gemini"
    return "claude" if "source" in fields or "type" not in fields else "openai"


def _tokens(kind: str, vendor: str, data: str, detail: str) -> int:
    if kind == "image":
        if vendor == "gemini":
            return _GEMINI_IMAGE_TOKENS
        return _LOW_DETAIL_TOKENS if detail == "low" else _image_tokens(_bytes(data[:_HEADER_CHARS]), vendor)
    if kind == "document" and data.startswith("JVBER"):  # "%PDF"
        # Pages inside compressed streams cannot be counted; the size then stands in.
        pages = len(_PDF_PAGE.findall(_bytes(data))) or 1 + len(data) // 100_000
        return pages * _PAGE_TOKENS[vendor]
    return len(data) * 3 // 4 // _BYTES_PER_TOKEN[kind] + 1 if data else _TYPICAL_TOKENS[kind]


def _image_tokens(header: bytes, vendor: str) -> int:
    import imagesize  # type: ignore[import-untyped]

    try:
        width, height = imagesize.get(io.BytesIO(header))
    except Exception:  # the library has no one error for a damaged image
        width = height = 0
    if width <= 0 or height <= 0:
        return _TYPICAL_TOKENS["image"]
    patch, longest, most = _PATCHES[vendor]
    scale = min(1.0, longest / max(width, height))
    return min(most, math.ceil(width * scale / patch) * math.ceil(height * scale / patch))


def _bytes(data: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(data + "==")
    except (binascii.Error, ValueError):
        return b""
