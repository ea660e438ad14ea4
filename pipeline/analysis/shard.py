"""A bounded part of a window's requests, loaded as traffic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.analysis.arrays import Flags, Floats, Ints, numbered, ranges, running_sum, starts_of
from pipeline.analysis.blocks import TOOL, Blocks
from pipeline.analysis.contexts import Context, Contexts, read_settings
from pipeline.analysis.threads import IS_MESSAGE, with_inherited_history
from pipeline.analysis.traffic import DEVELOPER, MESSAGES_LEVEL, SYSTEM_LEVEL, Calls, Rows, Traffic
from pipeline.providers.rules import RuleOverride
from pipeline.providers.tokens import density, weighted_chars
from pipeline.store.schema import KINDS

_FRAMING_TOKENS = 3  # around each message
_UNTIMED_GAP_SECONDS = 0.001  # without a clock the order is all that is known, so nothing expires
_LONGEST_WAIT_MS = 120_000
_PLAUSIBLE_SINCE = 2023  # recordings carry made-up years; their rules are the latest
_CONTEXT_COLUMNS = ("provider", "model", "deployment", "cache_key", "settings", "day")


class Logged(NamedTuple):
    """Where each row of the loaded traffic was in the log."""

    table: pl.DataFrame  # of blocks
    paths: pl.Series  # its column
    table_row: Ints
    message_index: Ints  # below zero for a turn that only the provider held
    block: Ints
    ends_part: Flags

    def path(self, row: int) -> str | None:
        if row < 0:
            return None
        path: str = self.paths.item(int(self.table_row[row]))
        index = self.message_index[row]
        return None if "{}" in path and index < 0 else path.replace("{}", str(index))


@dataclass(frozen=True)
class Shard:
    requests: pl.DataFrame  # in time order; with `group`, `counted`, `context`, `seconds` and `replayable`
    traffic: Traffic | None  # of the replayable requests, as they were logged
    contexts: Contexts
    logged: Logged
    _columns: dict[str, np.ndarray] = field(default_factory=dict)

    def column(self, name: str) -> np.ndarray:
        """For every request; a number that is not known is NaN."""
        if name not in self._columns:
            self._columns[name] = self.requests[name].to_numpy()
        return self._columns[name]

    @cached_property
    def exact(self) -> Flags:
        """Whether each request's body is what the client sent, markers included."""
        return (self.requests["fidelity"] == "exact").to_numpy()


def load_shard(
    requests: pl.DataFrame,
    read_blocks: Callable[[pl.Series], pl.DataFrame],
    read_texts: Callable[[pl.Series], Mapping[int, str]],
    rules: list[RuleOverride],
) -> Shard:
    """`read_blocks` gives the blocks of some parts, sorted by part and position."""
    requests = _in_time_order(requests)
    named = pl.concat([requests["parts"].explode(), requests["output_parts"].explode()]).drop_nulls().unique()
    table = read_blocks(named)
    requests = with_inherited_history(requests, table)
    contexts = Contexts(rules)
    requests = requests.with_columns(context=_context_numbers(requests, contexts))

    trusted = pl.col("fidelity").is_in(["exact", "normalised", "partial"]) & ~pl.col("history_unknown")
    marks_unknown = (pl.col("fidelity") != "exact") & pl.col("read_tokens").is_null()
    needs_marks = pl.lit(pl.Series(contexts.of(requests["context"].to_numpy(), "breakpoint")))
    parts = requests.select(pl.when(trusted & ~(marks_unknown & needs_marks)).then("parts")).to_series()
    table_row, message_index, lengths = _rows_of(parts, table)
    message_index -= np.repeat(requests["inherited_messages"].to_numpy(), lengths)
    requests = requests.drop("parts", "output_parts").with_columns(replayable=lengths > 0)

    block_of, firsts = numbered(table["rendered_hash"].to_numpy())
    ends_part = table.select(pl.col("part").ne_missing(pl.col("part").shift(-1))).to_series().to_numpy()
    logged = Logged(table, table["path"], table_row, message_index, block_of[table_row], ends_part[table_row])
    if not len(table_row):
        return Shard(requests, None, contexts, logged)
    distinct = table[firsts]
    blocks = Blocks(distinct, read_texts(distinct["rendered_hash"]))
    return Shard(requests, _traffic(requests, lengths, logged, blocks, contexts), contexts, logged)


def _in_time_order(requests: pl.DataFrame) -> pl.DataFrame:
    # Within one tick of a coarse clock, the shorter prompt of a conversation came first.
    untimed_place = pl.when(pl.col("timestamp").is_null()).then("sequence")
    keys = ["timestamp", untimed_place, pl.col("parts").list.len(), "read_tokens", "call_key"]
    elapsed = (pl.col("timestamp") - pl.col("timestamp").min()).dt.total_microseconds() / 1e6
    untimed = (pl.int_range(pl.len()) - pl.col("timestamp").null_count()) * _UNTIMED_GAP_SECONDS
    return requests.sort(keys).with_columns(seconds=elapsed.fill_null(untimed))


def _context_numbers(requests: pl.DataFrame, contexts: Contexts) -> pl.Series:
    day = pl.when(pl.col("timestamp").dt.year() >= _PLAUSIBLE_SINCE).then(pl.col("timestamp").dt.date())
    described = requests.select(*_CONTEXT_COLUMNS[:-1], day=day)
    kinds = described.unique(maintain_order=True)
    numbers = [
        contexts.number(Context(provider, model, deployment, key, read_settings(settings), on))
        for provider, model, deployment, key, settings, on in kinds.iter_rows()
    ]
    kinds = kinds.with_columns(context=pl.Series(numbers, dtype=pl.Int64))
    return described.join(kinds, on=_CONTEXT_COLUMNS, nulls_equal=True, maintain_order="left")["context"]


def _rows_of(parts: pl.Series, table: pl.DataFrame) -> tuple[Ints, Ints, Ints]:
    """Each row's place in the blocks table and its message's index, and each request's number of rows."""
    part_starts = starts_of(parts.list.len().fill_null(0).to_numpy())
    places = (
        table.with_row_index()
        .group_by("part")
        .agg(first=pl.col("index").min(), count=pl.len(), message=IS_MESSAGE.first())
    )
    flat = parts.explode().drop_nulls().to_frame("part").join(places, on="part", how="left", maintain_order="left")
    first, count = (flat[name].fill_null(0).to_numpy().astype(np.int64) for name in ("first", "count"))
    messages_before = starts_of(flat["message"].fill_null(True).to_numpy())
    index = messages_before[:-1] - np.repeat(messages_before[part_starts[:-1]], np.diff(part_starts))
    return ranges(first, count), np.repeat(index, count).astype(np.int32), np.diff(starts_of(count)[part_starts])


def _traffic(requests: pl.DataFrame, lengths: Ints, logged: Logged, blocks: Blocks, contexts: Contexts) -> Traffic:
    request = np.flatnonzero(lengths)
    starts = starts_of(lengths[request])
    # A response has surely begun at its first token. Where only its end is logged, a second is assumed.
    wait_ms = pl.coalesce("ttft_ms", pl.col("latency_ms").clip(upper_bound=1000), 0.0).fill_nan(0)
    wait_ms = pl.when(pl.col("timestamp").is_null()).then(0.0).otherwise(wait_ms.clip(0, _LONGEST_WAIT_MS))
    known = requests.select("context", "seconds", wait=wait_ms / 1000)[request]
    zeros, noes = np.zeros(len(request)), np.zeros(len(request), bool)
    context, seconds, wait = (column.to_numpy() for column in known)
    calls = Calls(request, context, seconds, wait, zeros, noes, noes, zeros, zeros + np.inf)

    role, marker = (logged.table[name].to_physical().to_numpy()[logged.table_row] for name in ("role", "marker"))
    level = np.where(running_sum(role > DEVELOPER, starts) > 0, MESSAGES_LEVEL, np.minimum(role, SYSTEM_LEVEL))
    tokens = _estimated_tokens(logged, starts, context, contexts)
    places = np.arange(len(role), dtype=np.int32)
    rows = Rows(logged.block.astype(np.int32), role, level.astype(np.uint8), marker, tokens, places)
    return Traffic(blocks, contexts, calls, rows, starts)


def _estimated_tokens(logged: Logged, starts: Ints, context: Ints, contexts: Contexts) -> Floats:
    densities = [density(described.model) for described in contexts.all]
    chars_a_token = np.array([[found.of(kind) for kind in KINDS] for found in densities])
    table = logged.table.select(
        chars=weighted_chars(pl.col("chars"), pl.col("utf8_bytes")),
        kind=pl.col("kind").to_physical(),
        extra=pl.col("media_tokens").fill_null(0) + (pl.col("position") == 0) * _FRAMING_TOKENS,
    )
    chars, kind, extra = (column.to_numpy()[logged.table_row] for column in table)
    tokens: Floats = np.maximum(chars / chars_a_token[np.repeat(context, np.diff(starts)), kind] + extra, 1)
    tokens[starts[:-1]] += (kind[starts[:-1]] == TOOL) * np.array([found.tools_preamble for found in densities])[
        context
    ]
    return tokens
