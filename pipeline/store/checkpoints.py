"""How far each log has been read. There is a row for each reading of each file."""

from collections.abc import Sequence

import msgspec
import polars as pl

from pipeline.store.commits import Commit
from pipeline.store.folder import StoreFolder, scan

READ_AGAIN = -1


class Checkpoint(msgspec.Struct, gc=False):
    folder: str
    name: str
    size: int  # as listed before the reading, or READ_AGAIN
    modified_ns: int
    log: int  # stays with the content while it grows, and when it is renamed or compressed
    recipe: int  # a hash of the settings that it was read with
    origin: int  # what its rows in the requests table carry
    fingerprint: int  # of its first line
    start: int = 0  # where this reading began, in the unpacked content
    offset: int = 0  # where the next can begin: after the last whole line of JSON lines, otherwise 0
    lines: int = 0  # before `offset`
    last_line_bytes: int = 0
    last_line_hash: int = 0
    calls: int = 0
    sound_records: int = 0
    rejected_records: int = 0
    unfinished_records: int = 0  # rejected, but after `offset`: they may be whole by the next reading
    unreadable: bool = False
    first_us: int | None = None
    last_us: int | None = None

    @property
    def source(self) -> str:
        return f"{self.folder}/{self.name}" if self.name != "-" or self.folder else self.name


_TYPES: dict[str, type[pl.DataType]] = {
    **dict.fromkeys(["folder", "name"], pl.String),
    **dict.fromkeys(["log", "recipe", "origin", "fingerprint", "last_line_hash"], pl.UInt64),
    "unreadable": pl.Boolean,
}
CHECKPOINTS = pl.Schema({name: _TYPES.get(name, pl.Int64) for name in Checkpoint.__struct_fields__})


def checkpoint_frame(checkpoints: Sequence[Checkpoint]) -> pl.DataFrame:
    return pl.read_ndjson(msgspec.json.Encoder().encode_lines(checkpoints), schema=CHECKPOINTS)


def checkpoints_of(frame: pl.DataFrame) -> list[Checkpoint]:
    return [Checkpoint(*row) for row in frame.select(list(CHECKPOINTS)).iter_rows()]


def load_checkpoints(store: StoreFolder, commits: Sequence[Commit], folders: set[str]) -> pl.DataFrame:
    """Those of the files in these folders, oldest first. Other nights' date folders cost nothing."""
    files = [
        file
        for commit in commits
        if commit.folders and any(commit.folders[0] <= folder <= commit.folders[1] for folder in folders)
        for file in commit.files
        if file.table == "checkpoints"
    ]
    rows = scan(store.local_paths(files), CHECKPOINTS).filter(pl.col("folder").is_in(list(folders))).collect()
    return _without_gaps(rows)


def latest_checkpoints(files: pl.DataFrame, checkpoints: pl.DataFrame) -> pl.DataFrame:
    """The files that have been read, each with its last reading."""
    return files.join(checkpoints.unique(["folder", "name"], keep="last"), on=["folder", "name"])


def standing_readings(checkpoints: pl.DataFrame) -> pl.DataFrame:
    """Leaves out each reading that a later one of the same log went over again."""
    again = pl.col("log").is_duplicated()
    later_start = pl.col("start").cum_min(reverse=True).shift(-1).over("log")
    unfinished = pl.when(later_start.is_null()).then("unfinished_records").otherwise(0)
    several = checkpoints.filter(again).with_columns(unfinished)
    return pl.concat([checkpoints.filter(~again), several.filter((later_start > pl.col("start")).fill_null(True))])


def _without_gaps(checkpoints: pl.DataFrame) -> pl.DataFrame:
    """A reading that went on from one whose commit has been deleted counts for nothing."""
    resumed = checkpoints.with_row_index().filter(pl.col("start").max().over("log") > 0)
    reached: dict[int, int] = {}
    gaps = []
    for row, log, start, offset in resumed.select("index", "log", "start", "offset").iter_rows():
        if start > reached.get(log, 0):
            gaps.append(row)
        else:
            reached[log] = max(offset, reached.get(log, 0))
    gap = pl.int_range(pl.len()).is_in(gaps)
    return checkpoints.with_columns(
        size=pl.when(gap).then(READ_AGAIN).otherwise("size"), offset=pl.when(gap).then(0).otherwise("offset")
    )
