"""The store's tables.

A prompt is a list of parts (the tool list, the system prompt, each message) and a part is a list of blocks.
Logs repeat almost all of them, so requests name their parts by key and blocks name their text by hash.
"""

import polars as pl

from pipeline.dialects.blocks import LONG_MARKER as LONG_MARKER
from pipeline.dialects.blocks import NO_MARKER as NO_MARKER
from pipeline.dialects.blocks import SHORT_MARKER as SHORT_MARKER

FORMAT_VERSION = 1

TIME = pl.Datetime("us", "UTC")
# A system or developer message that opens the message list has the role "system" or "developer", like any other.
ROLES = ("tools", "system", "developer", "user", "assistant", "tool")
KINDS = ("text", "tool", "tool_use", "tool_result", "thinking", "media", "other")
OPENING_CHARS = 128

REQUESTS = pl.Schema(
    {
        "call_key": pl.String(),
        "request_id": pl.String(),  # the logged response id
        "timestamp": TIME,  # null where the log has no clock
        "sequence": pl.Int64(),  # the place in its file, which orders calls that have no time
        "origin": pl.UInt64(),  # the log that it came from, whatever that file is called by now
        "span": pl.UInt64(),  # its span, in a tracing format
        "failed": pl.Boolean(),
        "agent": pl.String(),
        "route": pl.String(),
        "session": pl.String(),
        "release": pl.String(),
        "provider": pl.String(),  # see providers/identity.py
        "model": pl.String(),
        "deployment": pl.String(),
        "log_format": pl.String(),
        "api": pl.String(),  # anthropic, openai_chat, openai_responses, bedrock_converse or gemini
        "fidelity": pl.String(),
        "parts": pl.List(pl.UInt64()),  # in the provider's order; empty without a body
        "settings": pl.String(),  # JSON object with sorted keys: the body's fields that can affect the cache
        "cache_key": pl.String(),  # a hash of prompt_cache_key
        "previous_response_id": pl.String(),
        "output_parts": pl.List(pl.UInt64()),  # Responses API only
        "prewarm": pl.Boolean(),  # sent only to write the cache
        "input_tokens": pl.Int64(),
        "read_tokens": pl.Int64(),
        "write_tokens": pl.Int64(),
        "long_write_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "impossible_usage": pl.Boolean(),  # the logged counts contradicted each other, and are null here
        "server_tools": pl.Boolean(),
        "service_tier": pl.String(),
        "regional": pl.Boolean(),
        "miss_reason": pl.String(),
        "latency_ms": pl.Float64(),
        "ttft_ms": pl.Float64(),
    }
)

# One row for each block of each distinct part. What the provider does not render has no row, so a part can have none.
BLOCKS = pl.Schema(
    {
        "part": pl.UInt64(),
        "position": pl.UInt32(),  # within the part
        "part_hash": pl.UInt64(),  # canonical: the same for every spelling of one message
        "role": pl.Enum(ROLES),
        "kind": pl.Enum(KINDS),
        "path": pl.String(),  # "tools[3]", "system[0].text", "messages[{}].content"; {} is the message's index
        "name": pl.String(),  # of a tool definition
        "marker": pl.UInt8(),
        "rendered_hash": pl.UInt64(),  # xxh3-64 of the block's text as UTF-8, whatever its role
        "canonical_hash": pl.UInt64(),  # the same with keys sorted
        "opening_hash": pl.UInt64(),  # of the text's first OPENING_CHARS characters
        "chars": pl.UInt32(),
        "utf8_bytes": pl.UInt32(),
        "media_tokens": pl.UInt32(),  # estimated for images and files, whose data is not in `chars`
    }
)

# What the analysis found for each request; `requests.parquet` in the report folder.
OUTCOMES = pl.Schema(
    {
        "call_key": pl.String(),
        "request_id": pl.String(),
        "timestamp": TIME,
        "agent": pl.String(),
        "route": pl.String(),
        "provider": pl.String(),
        "model": pl.String(),
        "input_tokens": pl.Int64(),
        "cached_tokens": pl.Int64(),
        "written_tokens": pl.Int64(),
        "estimated": pl.Boolean(),  # the three counts above are replayed, not billed
        "replayed_cached_tokens": pl.Int64(),
        "input_cost_usd": pl.Float64(),
        "leak_usd": pl.Float64(),  # below zero where a fix makes this one request dearer
        "unexplained_usd": pl.Float64(),
        "cause": pl.String(),  # a cause code, "unexplained", or null where nothing was lost
        "compared_with": pl.String(),  # call_key of the earlier request that it should have matched
        "miss_reason": pl.String(),
    }
)
