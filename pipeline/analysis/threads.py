"""Rebuilds the history of requests that name an earlier response instead of repeating it."""

import polars as pl

# Of a row of the blocks table. A prompt that is one string has no index in its path, and is a message too.
IS_MESSAGE = pl.col("path").str.contains("{}", literal=True) | (pl.col("role") == "user")


def with_inherited_history(requests: pl.DataFrame, blocks: pl.DataFrame) -> pl.DataFrame:
    """For requests in time order: whole `parts`, the count of `inherited_messages`, and `history_unknown`."""
    held_by_provider = pl.col("settings").str.json_path_match("$.conversation").is_not_null()
    held = requests.select(pl.col("settings").unique()).filter(held_by_provider).to_series()
    requests = requests.with_columns(
        history_unknown=pl.col("settings").is_in(held.implode()).fill_null(False), inherited_messages=0
    )
    parents = requests["previous_response_id"].drop_nulls()
    if parents.is_empty():
        return requests

    # Tools and instructions are sent each time, and are not inherited.
    not_messages = set(blocks.filter(~IS_MESSAGE)["part"])
    wanted = set(parents)
    histories: dict[str, list[int]] = {}
    rows: list[tuple[list[int], int, bool]] = []
    columns = requests.select("request_id", "previous_response_id", "parts", "output_parts", "history_unknown")
    for own_id, parent, parts, output, unknown in columns.iter_rows():
        unknown = unknown or not parts or (parent is not None and parent not in histories)
        inherited = [] if unknown or parent is None else histories[parent]
        messages = inherited + [part for part in parts or () if part not in not_messages]
        rows.append(([part for part in parts or () if part in not_messages] + messages, len(inherited), unknown))
        if own_id in wanted and not unknown:
            histories[own_id] = messages + (output or [])
    schema = {"parts": pl.List(pl.UInt64), "inherited_messages": pl.Int32(), "history_unknown": pl.Boolean()}
    return requests.with_columns(pl.DataFrame(rows, schema, orient="row"))
