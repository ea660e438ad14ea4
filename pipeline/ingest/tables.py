"""Records from CSV and Parquet: each row as a JSON object."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import msgspec

from pipeline.ingest import record
from pipeline.ingest.compression import CHUNK_BYTES
from pipeline.ingest.content import SAMPLE_BYTES, Content
from pipeline.ingest.csv_header import find_header
from pipeline.ingest.record import Record, Unreadable

BATCH_BYTES = 16 << 20
BATCH_ROWS = 128  # at most: dictionary encoding hides how large rows are

_NUMBER_CHARS = 20
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,\s]\d{3})+(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[1-9]\d{0,2}(?:[.\s]\d{3})+(?:,\d+)?|\d+,\d+")
_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode


def csv_records(content: Content) -> Iterator[Record]:
    if not (header := find_header(content.head[:SAMPLE_BYTES])):
        return
    csv.field_size_limit(record.MAX_RECORD_BYTES)
    text = _Text(content.stream())
    for _ in range(header.lines_above):
        next(text)
    rows = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True)
    heading = next(rows)
    names = [name.strip() for name in heading]
    in_refused_row = False  # whose further lines look like short rows
    while True:
        offset, line = text.offset, text.lines + 1
        try:
            row = next(rows, None)
        except csv.Error as error:
            yield offset, line, Unreadable(f"the row is not valid CSV ({str(error).partition(' - ')[0]})")
            in_refused_row = True
            continue
        if row is None:
            return
        if not any(map(str.strip, row)) or row == heading:
            continue
        if len(row) == len(names):
            in_refused_row = False
            cells = (_ungrouped(cell, header.delimiter) if len(cell) < _NUMBER_CHARS else cell for cell in row)
            yield offset, line, _encode(dict(zip(names, cells, strict=True)))
        elif not in_refused_row:
            yield offset, line, Unreadable(f"the row has {len(row)} cells and the header has {len(names)}")


def _ungrouped(cell: str, delimiter: str) -> str:
    """A number as a spreadsheet shows it, such as 12,500. Those with decimal commas part their cells with `;`."""
    if _GROUPED.fullmatch(cell):
        return re.sub(r"[,\s]", "", cell)
    if delimiter == ";" and _DECIMAL_COMMA.fullmatch(cell):
        return re.sub(r"[.\s]", "", cell).replace(",", ".")
    return cell


class _Text:
    """Lines of text of bounded length, for the CSV reader."""

    def __init__(self, stream: BinaryIO) -> None:
        self._text = io.TextIOWrapper(stream, encoding="utf-8", errors="replace", newline="")
        self.offset = self.lines = 0

    def __iter__(self) -> "_Text":
        return self

    def __next__(self) -> str:
        if not (line := self._text.readline(record.MAX_RECORD_BYTES + 1)):
            raise StopIteration
        self.offset += len(line)
        self.lines += 1
        if len(line) > record.MAX_RECORD_BYTES:
            while line and not line.endswith(("\n", "\r")):
                line = self._text.readline(CHUNK_BYTES)
            raise csv.Error(record.TOO_LARGE.cause)
        return line.removeprefix("\ufeff")  # also where files were joined


def parquet_records(content: Content) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    row = offset = 0
    with ExitStack() as stack:
        stream = content.stream()
        if not content.seekable:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            stream = copy
        try:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            for group in range(file.num_row_groups):
                sizes = file.metadata.row_group(group)
                rows = min(BATCH_ROWS, 1 + BATCH_BYTES * sizes.num_rows // max(1, sizes.total_byte_size))
                for batch in file.iter_batches(rows, [group], use_threads=False):
                    for values in _readable(batch).to_pylist():
                        data = _encode(values)
                        row += 1
                        yield offset, row, data if len(data) <= record.MAX_RECORD_BYTES else record.TOO_LARGE
                        offset += len(data)
        except (pa.ArrowException, ValueError, OverflowError, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            yield offset, row + 1, Unreadable("the Parquet file is damaged or cut short")


def _readable(batch: Any) -> Any:
    """Some writers leave text untyped, and Python's times stop at microseconds."""
    import pyarrow as pa

    def readable(kind: Any) -> Any:
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            return pa.large_string()
        return pa.timestamp("us", kind.tz and "UTC") if pa.types.is_timestamp(kind) else kind

    columns = []
    for column in batch.columns:
        try:
            columns.append(column.cast(readable(column.type), safe=not pa.types.is_timestamp(column.type)))
        except pa.ArrowInvalid:
            columns.append(column)
    return pa.RecordBatch.from_arrays(columns, batch.schema.names)
