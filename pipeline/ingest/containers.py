"""The records of a file, whatever holds them, and whether a file without a call was meant as a log."""

import io
import re
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import PurePosixPath

from pipeline.ingest import record
from pipeline.ingest.content import BLANK, SAMPLE_BYTES, Content, open_content
from pipeline.ingest.documents import Document, is_json
from pipeline.ingest.lines import Lines
from pipeline.ingest.record import Record
from pipeline.ingest.tables import csv_records, parquet_records
from pipeline.store.files import files_at

# Prose and code can show a record as an example, which is not a call.
NOT_A_LOG_NAME = re.compile(r"\.(?:md|rst|html?|py|[jt]s|sh|toml|ya?ml|ini|cfg|sql)$|/(?:readme|license)[^/]*$", re.I)
LOG_NAME = re.compile(r"\.(?:jsonl?|ndjson|har|parquet)(?:\.(?:gz|zstd?|bz2|xz|lz4|snappy|zip|\d+))*$", re.I)
# A log of calls to a model holds one of these. The second is too common in reports to judge a lone record by.
PROMPT = re.compile(rb'"(?:messages|contents)"\s*:\s*\[\s*\{|"role"\s*:\s*"(?:user|system)"')
PROMPT_WORD = re.compile(rb'"(?:messages|prompt|(?:prompt|input)_?tokens|request_?body)\\?"\s*:', re.I)
FIRST_KEY = re.compile(rb'\{\s*+"[^"]{1,64}"')


def records_of(content: Content, name: str) -> Iterable[Record]:
    """Nothing for what cannot be a log."""
    if not may_be_log(content, name):
        return ()
    if content.container == "Parquet":
        return parquet_records(content)
    if content.container == "CSV":
        return csv_records(content)
    return Document(content.stream()) if content.container == "JSON" else Lines(content.stream())


def may_be_log(content: Content, name: str) -> bool:
    return content.container is not None and (content.opens_as_json or not NOT_A_LOG_NAME.search(name))


def records_run_together(line: bytes) -> Iterable[tuple[int, bytes]]:
    """The objects in a line that is not one value, as where files with no last line end were joined."""
    if not line.startswith((b"{", b"[")):
        return ()
    values = ((at, value) for at, _, value in Document(io.BytesIO(line)) if isinstance(value, bytes))
    objects = ((at, value) for at, value in values if value.startswith(b"{"))
    first = list(islice(objects, 2))
    if len(first) != 1 or len(first[0][1].rstrip()) < len(line.rstrip()):
        return chain(first, objects)
    # A writer that died in mid-record leaves its successor to start on the same line.
    opening = FIRST_KEY.match(line)
    restart = line.rfind(opening[0]) if opening else 0
    return [(0, line[:restart]), (restart, line[restart:])] if restart > 0 else ()


def meant_as_log(content: Content, name: str, first_record: bytes, records: int) -> bool:
    """For a file in which no record was recognised."""
    if content.damage or (LOG_NAME.search(name) and not is_json(first_record)):
        return True
    if content.is_utf16:
        return b"{" in content.head[:8]
    opening = first_record[: 16 * SAMPLE_BYTES]
    return opening.startswith(b"{") and bool(PROMPT.search(opening) or (records > 1 and PROMPT_WORD.search(opening)))


def why_no_records(content: Content) -> str:
    if content.damage:
        return content.damage[0]
    if content.is_utf16:
        return "the file is UTF-16 text; save it as UTF-8"
    if content.container in ("JSON", "CSV", "Parquet"):
        return "the file holds no records"
    return "the file is not JSON, CSV or Parquet, plain or in gzip or zstd"


def is_empty(content: Content) -> bool:
    return not content.damage and BLANK.fullmatch(content.head) is not None


class Attachments:
    """Request bodies that a log keeps in files of their own, by their names."""

    def __init__(self, log_address: str, listed: Mapping[str, str]) -> None:
        self._log_address = log_address
        self._listed = listed
        self.missing = False

    def __call__(self, name: str) -> bytes | None:
        """Only the last part of the name is used, so a log cannot lead to a file elsewhere."""
        name = PurePosixPath(name).name
        address = self._listed.get(name) or f"{self._log_address.rpartition('/')[0]}/data/{name}"
        entry = files_at(address).entry(address) if name.isprintable() and len(name) < 200 else None
        if entry is None or entry.kind != "file":
            self.missing = True
            return None
        with open_content(entry) as content:
            body = content.stream().read(record.MAX_RECORD_BYTES + 1)
            return None if content.damage or len(body) > record.MAX_RECORD_BYTES else body
