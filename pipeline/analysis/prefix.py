"""The longest prefix that all, or nearly all, of a group's requests share, by canonical hash."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pipeline.analysis.arrays import Ints, numbered
from pipeline.analysis.blocks import TEXT, TOOL
from pipeline.analysis.shard import Shard
from pipeline.analysis.traffic import TOOLS_LEVEL, Traffic
from pipeline.causes.places import locate
from pipeline.causes.templates import shared_length, spread
from pipeline.result import CommonPrefix
from pipeline.store.schema import KINDS

SHARES = (1.0, 0.95)
_STRANGERS_READ = 16


class Shared(NamedTuple):
    """A prefix, with enough of its content to be compared with the one from another slice of the group."""

    prefix: CommonPrefix
    steps: list[tuple[int, CommonPrefix]]  # each whole block's running hash, and the prefix that ends before it
    partial: str  # the shared start of the next block


def common_prefixes(traffic: Traffic, tokens: np.ndarray, shard: Shard) -> dict[int, list[Shared]]:
    """For each group, one for each of SHARES. `traffic` is as it was logged, and `tokens` are its rows' best counts."""
    logged, request = shard.logged, traffic.calls.request
    content = np.where(logged.ends_part, logged.table["part_hash"].to_numpy()[logged.table_row], np.uint64(0))
    chain = traffic.chain_of(traffic.blocks.canonical[traffic.rows.block] + content + traffic.rows.role)
    group = np.where(shard.column("counted")[request], shard.column("group")[request], -1)
    requests = pl.DataFrame({"group": group, "start": traffic.starts[:-1], "length": traffic.lengths})
    requests = requests.filter(pl.col("group") >= 0).with_columns(size=pl.len().over("group"))

    # No shared prefix is longer than nearly every request, so later rows need not be grouped.
    most_rows = pl.col("length").quantile(1 - min(SHARES), "higher").over("group")
    rows = requests.with_columns(place=pl.int_ranges(pl.min_horizontal("length", most_rows))).explode("place")
    rows = rows.with_columns(chain=chain[(rows["start"] + rows["place"]).to_numpy()])
    counts = rows.group_by("group", "chain").agg(
        pl.col("place", "size").first(), pl.col("start").min(), sharers=pl.len()
    )

    found: dict[int, list[Shared]] = {}
    for share in SHARES:
        deepest = counts.filter(pl.col("sharers") >= share * pl.col("size")).sort("place").unique("group", keep="last")
        ends = requests.join(
            deepest.select("group", "chain", whole=pl.col("place") + 1), on="group", how="left", maintain_order="left"
        )
        ends = ends.with_columns(pl.col("whole").fill_null(0))
        last_row = (ends["start"] + ends.select(pl.min_horizontal("whole", "length")).to_series() - 1).to_numpy()
        ends = ends.filter((pl.col("whole") == 0) | (pl.col("chain") == pl.Series(chain[last_row])))
        going_on = pl.col("start").filter(pl.col("length") > pl.col("whole"))
        for number, size, whole, first, starts in (
            ends.group_by("group").agg(pl.col("size", "whole", "start").first(), starts=going_on).iter_rows()
        ):
            needed = int(np.ceil(share * size))
            steps, prefix = _whole_blocks(traffic, tokens, shard, chain, first, whole)
            next_rows = np.array(starts, np.int64) + whole
            found.setdefault(number, []).append(
                _into_the_next(traffic, tokens, shard, steps, prefix, next_rows, needed)
            )
    return found


def shared_by_all(slices: Sequence[Shared]) -> CommonPrefix:
    shortest = min(slices, key=lambda shared: (len(shared.steps), len(shared.partial)))
    for place, (chain, before) in enumerate(shortest.steps):
        if any(other.steps[place][0] != chain for other in slices):
            return before
    partials = [other.partial for other in slices if len(other.steps) == len(shortest.steps)]
    lost = len(shortest.partial) - min(shared_length(shortest.partial, other) for other in partials)
    prefix = shortest.prefix
    if not lost:
        return prefix
    tokens = max(prefix.tokens - lost // 4, shortest.steps[-1][1].tokens if shortest.steps else 0)
    return CommonPrefix(
        messages=prefix.messages, tokens=tokens, path=prefix.path, offset=prefix.offset and max(prefix.offset - lost, 0)
    )


def _whole_blocks(
    traffic: Traffic, tokens: np.ndarray, shard: Shard, chain: np.ndarray, first: int, count: int
) -> tuple[list[tuple[int, CommonPrefix]], CommonPrefix]:
    rows = slice(first, first + count)
    messages = [0, *np.cumsum(shard.logged.ends_part[rows] & (traffic.rows.level[rows] > TOOLS_LEVEL)).tolist()]
    reach = [0, *np.cumsum(tokens[rows]).round().astype(int).tolist()]
    steps = [
        (link, CommonPrefix(messages=messages[place], tokens=reach[place], path=shard.logged.path(first + place)))
        for place, link in enumerate(chain[rows].tolist())
    ]
    return steps, CommonPrefix(messages=messages[-1], tokens=reach[-1])


def _into_the_next(
    traffic: Traffic,
    tokens: np.ndarray,
    shard: Shard,
    steps: list[tuple[int, CommonPrefix]],
    prefix: CommonPrefix,
    rows: Ints,
    needed: int,
) -> Shared:
    """Adds the characters of the next block that `needed` of these rows share."""
    if not len(rows):
        return Shared(prefix, steps, "")
    blocks = traffic.blocks
    numbers, firsts = numbered(traffic.rows.block[rows])
    versions, weights = traffic.rows.block[rows[firsts]], np.bincount(numbers)
    openings, _ = numbered(blocks.opening[versions])
    usual = openings == np.bincount(openings, weights).argmax()
    # Texts that open differently part early, and a few of them show where.
    if weights[usual].sum() < needed:
        strangers = spread(np.flatnonzero(~usual).tolist(), _STRANGERS_READ)
        usual = np.isin(np.arange(len(versions)), [*strangers, usual.argmax()])
        needed = int(weights[usual].sum()) if len(rows) >= needed else len(rows) + 1
    read = np.flatnonzero(usual)

    length, text, pivot = 0, "", read[0]
    for candidate in spread(read[np.argsort(-weights[read], kind="stable")].tolist(), 2 if needed < len(rows) else 1):
        own = blocks.text(versions[candidate])
        lengths = np.array([shared_length(own, blocks.text(version)) for version in versions[read].tolist()])
        ranked = np.sort(np.repeat(lengths, weights[read]))[::-1]
        if len(ranked) >= needed and ranked[needed - 1] >= length:
            length, text, pivot = int(ranked[needed - 1]), own, candidate

    row = rows[firsts[pivot]]
    path, offset = shard.logged.path(row), length if traffic.kind[row] == TEXT else None
    if path is not None and traffic.kind[row] == TOOL and text:
        path, offset = locate(path, KINDS[TOOL], text, length)
    share = length / max(blocks.chars[versions[pivot]], 1)
    total = prefix.tokens + round(float(tokens[row] * share))
    return Shared(CommonPrefix(messages=prefix.messages, tokens=total, path=path, offset=offset), steps, text[:length])
