import base64
import struct

import pytest

from pipeline.dialects.body import decode_body
from pipeline.dialects.prompt import read_prompt


def encoded(header):
    return base64.b64encode(header + bytes(30_000)).decode()


def png(width, height):
    return encoded(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height))


def claude(data, kind="image"):
    return {"type": kind, "source": {"type": "base64", "data": data}}


def openai(data, **more):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}", **more}}


def message(block):
    return [{"role": "user", "content": [block]}]


JPEG = encoded(b"\xff\xd8\xff\xc0\0\x11\x08" + struct.pack(">HH", 56, 280) + b"\x03")
PDF = encoded(b"%PDF-1.4 /Type /Pages /Type /Page /Type/Page /Type /Page\n")


@pytest.mark.parametrize(
    ("body", "kind", "tokens"),
    [
        pytest.param(message(claude(png(280, 57))), "media", 10 * 3, id="patches of 28 pixels"),
        pytest.param(message(claude(JPEG)), "media", 10 * 2, id="JPEG"),
        pytest.param(message(claude(png(3136, 56))), "media", 56 * 1, id="scaled down"),
        pytest.param(message(claude(encoded(b"junk"))), "media", 1000, id="damaged"),
        pytest.param(message(claude(PDF, "document")), "media", 3 * 2000, id="pages"),
        pytest.param(message(openai(png(320, 64))), "media", 10 * 2, id="patches of 32 pixels"),
        pytest.param(message(openai(png(320, 64), detail="low")), "media", 85, id="low detail"),
        pytest.param(
            message({"type": "tool_result", "content": [claude(png(28, 28)), claude(png(56, 28))]}),
            "tool_result",
            1 + 2,
            id="inside a tool result",
        ),
        pytest.param(message({"image": {"source": {"bytes": png(56, 56)}}}), "media", 4, id="Converse"),
        pytest.param(
            {"contents": [{"parts": [{"inline_data": {"mime_type": "image/png", "data": png(1, 1)}}]}]},
            "media",
            1120,
            id="Gemini",
        ),
        pytest.param(message({"type": "thinking", "signature": "A" * 6000}), "thinking", 0, id="signature"),
        pytest.param(
            {"input": [{"type": "reasoning", "encrypted_content": "A" * 6000}]}, "thinking", 1000, id="encrypted"
        ),
    ],
)
def test_data_is_estimated_and_never_text(body, kind, tokens):
    ((block,),) = (part.blocks for part in read_prompt(decode_body(body)).parts)
    assert (block.kind, block.media_tokens) == (kind, tokens)
    assert len(block.text) < 250


def test_a_plain_text_document_is_text():
    document = {"type": "document", "source": {"type": "text", "data": "The grass is green."}}
    (block,) = read_prompt(decode_body(message(document))).parts[0].blocks
    assert "The grass is green." in block.text
    assert (block.kind, block.media_tokens) == ("other", 0)
