"""A quick look at the first records of a source. It needs no store, and does not import Polars."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.formats.context import Attachment
from pipeline.formats.registry import is_attachment
from pipeline.ingest.containers import Attachments, is_empty, records_of, why_no_records
from pipeline.ingest.content import Container, open_content
from pipeline.ingest.sources import list_files
from pipeline.store.files import Entry, reason

MOST_BYTES = 32 << 20


class SampledFile(NamedTuple):
    name: str
    container: Container | None
    compression: str | None
    records: list[tuple[int, bytes]]  # by line
    problem: str | None
    attachment: Attachment


class Sample(NamedTuple):
    files_listed: int
    bytes_listed: int
    files: list[SampledFile]


def sample_source(sources: Sequence[str], files: int = 20, records: int = 200) -> Sample:
    """The first `records` of up to `files` files, spread over the listing."""
    listed = list_files(sources)
    attachments = {entry.name: entry.address for entry in listed if is_attachment(entry.address)}
    logs = [entry for entry in listed if not is_attachment(entry.address)]
    count = min(files, len(logs))
    chosen = [logs[number * len(logs) // count] for number in range(count)]
    sampled = [
        _sample(entry, Attachments(entry.address, attachments), records, MOST_BYTES // count) for entry in chosen
    ]
    return Sample(len(logs), sum(entry.size for entry in logs), sampled)


def _sample(entry: Entry, attachment: Attachment, most_records: int, most_bytes: int) -> SampledFile:
    found: list[tuple[int, bytes]] = []
    problem = None
    try:
        with open_content(entry) as content:
            for _, line, data in records_of(content, entry.address):
                if not isinstance(data, bytes):
                    problem = problem or data.cause
                    continue
                found.append((line, data))
                most_bytes -= len(data)
                if len(found) >= most_records or most_bytes < 0:
                    break
    except OSError as error:
        return SampledFile(entry.address, None, None, found, reason(error), attachment)
    if content.damage or not (found or problem or is_empty(content)):
        problem = why_no_records(content)
    return SampledFile(entry.address, content.container, content.compression, found, problem, attachment)
