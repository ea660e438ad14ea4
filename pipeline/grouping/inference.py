"""Routes for requests that have none, from how their prompts open: system prompt, tools and first message."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from pipeline.grouping.families import Families, Family
from pipeline.grouping.names import names_for
from pipeline.window import Window

if TYPE_CHECKING:
    from pipeline.store.store import Store

OTHER_PROMPTS = "other prompts"

_HEAD_PARTS = 5
_TELLING_CHARS = 500  # a shorter system prompt is often one that many routes use
_FEWEST_OPENINGS = 3
_OWN_FAMILY_OPENINGS = 5
_LARGE_SHARE = 0.05
_MOST_ROUTES = 100  # of each kind
_BATCH_CHARS = 256 << 20
_HEAD = pl.col("parts").list.head(_HEAD_PARTS)


class _Clue(NamedTuple):
    kind: str  # opens the route's name
    column: str
    fewest_chars: int = 0


# The first clue that enough openings share decides. Tools come second, since they can change in mid-conversation.
_CLUES = (
    _Clue("prompt", "system", _TELLING_CHARS),
    _Clue("tools", "tools"),
    _Clue("message", "user"),
    _Clue("short prompt", "system"),
)


def with_inferred_routes(requests: pl.LazyFrame, store: "Store", window: Window) -> pl.LazyFrame:
    unrouted = requests.filter(pl.col("route").is_null(), pl.col("parts").list.len() > 0)
    heads = unrouted.group_by(head=_HEAD.hash()).agg(part=_HEAD.first(), requests=pl.len()).collect(engine="streaming")
    routes = _routes(heads, store, window)
    inferred = _HEAD.hash().replace_strict(
        routes["head"], routes["route"], default=OTHER_PROMPTS, return_dtype=pl.String
    )
    by_model = pl.format("{} calls", "model")
    return requests.with_columns(
        pl.col("route").fill_null(pl.when(pl.col("parts").list.len() > 0).then(inferred).otherwise(by_model))
    )


def _routes(heads: pl.DataFrame, store: "Store", window: Window) -> pl.DataFrame:
    pending = _openings(heads, store, window)
    total = int(heads["requests"].sum())
    found = [pl.DataFrame(schema={"head": pl.UInt64, "route": pl.String})]
    for clue in _CLUES:
        having = pending.filter(pl.col(clue.column).list.len() > 0, pl.col(f"{clue.column}_chars") >= clue.fewest_chars)
        if not having.is_empty():
            found.append(_named(having, clue, total, store, window))
            pending = pending.join(found[-1], on="head", how="anti")
    return pl.concat(found)


def _openings(heads: pl.DataFrame, store: "Store", window: Window) -> pl.DataFrame:
    """For each head: its tools' names, and the hashes of its system text and of its first message's."""
    parts = heads.select("head", "part").explode("part").with_row_index("order")
    blocks = store.blocks(window, parts["part"].unique())
    is_text, role = pl.col("kind") == "text", pl.col("role")
    holds = {
        "tools": role == "tools",
        "system": role.is_in(["system", "developer"]) & is_text,
        "user": (role == "user") & is_text,
    }
    values = {"tools": pl.col("name").fill_null(pl.col("canonical_hash").cast(pl.String))}
    is_message = ~role.is_in(["tools", "system", "developer"])
    opening = (
        parts.join(blocks, on="part")
        .filter(pl.col("order") <= pl.col("order").filter(is_message).min().over("head").fill_null(parts.height))
        .sort("order", "position")
        .group_by("head")
        .agg(
            *(values.get(name, pl.col("rendered_hash")).filter(held).alias(name) for name, held in holds.items()),
            *(pl.col("chars").filter(held).cast(pl.Int64).sum().alias(f"{name}_chars") for name, held in holds.items()),
        )
        .with_columns(pl.col("tools").list.sort())
    )
    # All the turns of a conversation are one opening, so that its first message makes no template by itself.
    conversation = pl.when(pl.col("user").list.len() > 0).then(pl.col("user").hash()).otherwise(pl.col("system").hash())
    return opening.join(heads.select("head", "requests"), on="head").with_columns(opening=conversation)


def _named(openings: pl.DataFrame, clue: _Clue, total_requests: int, store: "Store", window: Window) -> pl.DataFrame:
    """The route of each head whose clue belongs to a family that is large enough."""
    units = (
        openings.group_by(clue.column)
        .agg(
            "head",
            chars=pl.col(f"{clue.column}_chars").first(),
            openings=pl.col("opening").n_unique(),
            requests=pl.sum("requests"),
        )
        .sort(-pl.col("openings").cast(pl.Int64), clue.column)
    )
    families = Families()
    members = [
        families.add(text, opened, requests)
        for text, opened, requests in zip(
            _texts(units, clue, store, window), units["openings"], units["requests"], strict=True
        )
    ]
    families.merge_small(_OWN_FAMILY_OPENINGS)
    families.merge_pooled()
    roots = [member and member.root for member in members]

    def is_route(family: Family) -> bool:
        is_large = clue.column != "user" and family.requests >= max(total_requests * _LARGE_SHARE, 2)
        return family.openings >= _FEWEST_OPENINGS or is_large

    kept = [family for family in dict.fromkeys(roots) if family and is_route(family)]
    kept = sorted(kept, key=lambda family: -family.requests)[:_MOST_ROUTES]
    names = dict(zip(kept, names_for([family.fingerprints() for family in kept]), strict=True))
    routes = pl.Series([f"{clue.kind} {names[root]}" if root in names else None for root in roots], dtype=pl.String)
    return units.select("head", route=routes).drop_nulls().explode("head")


def _texts(units: pl.DataFrame, clue: _Clue, store: "Store", window: Window) -> Iterator[str]:
    if clue.column == "tools":
        yield from units["tools"].list.join("\n")
        return
    for batch in units.with_columns(batch=pl.col("chars").cum_sum() // _BATCH_CHARS).partition_by("batch"):
        texts = store.texts(window, batch[clue.column].explode().unique())
        for hashes in batch[clue.column].to_list():
            # A pruned text is still equal to itself.
            yield "\n".join(texts[block] if block in texts else str(block) for block in hashes)
