"""Calls that arrive for a window that has been analysed already."""

import polars as pl

from pipeline.store.commits import Commit, covers
from pipeline.store.folder import scan
from pipeline.store.schema import REQUESTS
from pipeline.store.store import Store, within
from pipeline.window import Window


def late_calls(store: Store, commit: Commit) -> list[tuple[Window, int]]:
    """For a commit that is not yet written. A call that the store holds already is not late."""
    late = []
    analysed = sorted(store.analysed_windows(), key=lambda window: (window.start, window.end))
    for window in analysed:
        files = [file for file in commit.files if file.table == "requests" and covers(window, file.day)]
        if files:
            new, old = (
                scan(store.folder.local_paths(side), REQUESTS).filter(within(window)).select("call_key")
                for side in (files, store.files("requests", window))
            )
            if calls := new.join(old, on="call_key", how="anti").select(pl.n_unique("call_key")).collect().item():
                late.append((window, calls))
    return late
