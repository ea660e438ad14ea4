"""What the first records of a source hold, and what they are too poor to show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, get_args

import msgspec
import polars as pl

from pipeline.call import Call, Fidelity
from pipeline.errors import BadRecord
from pipeline.formats.base import Link, Rejected
from pipeline.formats.guess import guess_paths
from pipeline.formats.links import links_frame
from pipeline.formats.reader import Reader
from pipeline.formats.registry import formats_for
from pipeline.grouping.labels import spelt
from pipeline.grouping.spans import LABELS, with_spans_joined
from pipeline.ingest.sample import Sample, sample_source
from pipeline.ingest.tabulate import Tabulator
from pipeline.store.duplicates import merge_exports

if TYPE_CHECKING:
    from pipeline.settings import Settings

_COSTS: dict[Fidelity, str] = {
    "normalised": "no cache markers are logged, so a missing or misplaced breakpoint cannot be found.",
    "partial": "part of the prompt is missing, so a loss is priced but its cause is not found.",
    "truncated": "text is cut or redacted, so a loss is priced but its cause is not found.",
    "absent": "there is no prompt, so only the hit rate and cost are known.",
}


class Label(msgspec.Struct):
    calls: int  # that have it
    fields: list[str]
    values: list[str]  # the commonest first


class FormatSurvey(msgspec.Struct):
    name: str
    title: str
    served: int
    failed: int
    first: datetime | None
    last: datetime | None
    models: list[str]
    bodies: dict[str, int]  # served calls by fidelity
    with_usage: int
    with_cache_counts: int
    labels: dict[str, Label]
    limits: list[str]


class Survey(msgspec.Struct):
    files_listed: int
    bytes_listed: int
    files_read: int
    records_read: int
    containers: list[str]
    formats: list[FormatSurvey]
    skipped: dict[str, int]  # by reason
    problems: list[str]
    suggested_paths: dict[str, str]  # for records in no known format


def survey(sources: Sequence[str], settings: "Settings") -> Survey:
    reader = Reader(settings)
    used = reader.context.fields_used = Counter()
    sample = sample_source(sources)
    containers = {" ".join(filter(None, (file.compression, file.container))) for file in sample.files if file.records}
    records = sum(len(file.records) for file in sample.files)
    found = Survey(
        sample.files_listed, sample.bytes_listed, len(sample.files), records, sorted(containers), [], {}, [], {}
    )
    requests = _requests(sample, reader, found)
    formats = {log_format.name: log_format for log_format in formats_for(settings)}
    for (name,), calls in (
        requests.sort("log_format").group_by("log_format", maintain_order=True) if requests.height else ()
    ):
        log_format = formats[str(name)]
        found.formats.append(_format_survey(log_format.name, log_format.title, calls, used, dict(log_format.advice)))
    return found


def _requests(sample: Sample, reader: Reader, found: Survey) -> pl.DataFrame:
    """The sample's calls, each once. What else it holds is noted in `found`."""
    tabulator, links = Tabulator(), []
    place = 0
    for file in sample.files:
        causes: dict[str, list[int]] = {}
        for index, log_format, item in reader.read(enumerate(data for _, data in file.records), file.attachment):
            line, data = file.records[index]
            if isinstance(item, Call):
                try:
                    tabulator.add(item, log_format, place := place + 1)
                except BadRecord as error:
                    causes.setdefault(str(error), []).append(line)
                if item.started_us is None and log_format == "native" and not found.suggested_paths:
                    found.suggested_paths = paths if "timestamp" in (paths := guess_paths(data)) else {}
            elif isinstance(item, Link):
                links.append(item)
            elif isinstance(item, Rejected):
                causes.setdefault(item.reason, []).append(line)
                if not item.recognised and not found.suggested_paths:
                    found.suggested_paths = guess_paths(data)
            else:
                found.skipped[item.reason] = found.skipped.get(item.reason, 0) + 1
        for cause, (line, *others) in causes.items():
            found.problems.append(f"{file.name}:{line}: {cause}" + (f" (and {len(others):,} more)" if others else ""))
        if file.problem:
            found.problems.append(f"{file.name}: {file.problem}")
    days = [tables.requests.lazy() for tables in tabulator.flush().values()]
    return (
        with_spans_joined(merge_exports(pl.concat(days)), links_frame(links).lazy()).collect()
        if days
        else pl.DataFrame()
    )


def _format_survey(
    name: str, title: str, calls: pl.DataFrame, used: Counter[tuple[str, str, str]], advice: dict[Fidelity, str]
) -> FormatSurvey:
    served = calls.filter(~pl.col("failed"))
    times: list[Any] = calls["timestamp"].drop_nulls().sort().to_list() or [None]
    labels = {}
    for label in LABELS:
        values = [spelt(label, value) for value in served[label].drop_nulls()]
        logged = set(served[label])
        fields = dict.fromkeys(path for (of, path, value), _ in used.most_common() if of == label and value in logged)
        labels[label] = Label(len(values), list(fields), _commonest(values))
    fidelities = Counter(served["fidelity"])
    found = FormatSurvey(
        name,
        title,
        served.height,
        calls.height - served.height,
        times[0],
        times[-1],
        _commonest(served["model"].to_list()),
        {fidelity: fidelities[fidelity] for fidelity in get_args(Fidelity) if fidelities[fidelity]},
        served["input_tokens"].count(),
        served["read_tokens"].count(),
        labels,
        [],
    )
    found.limits = list(_limits(found, served["timestamp"].null_count(), advice))
    return found


def _commonest(values: list[str]) -> list[str]:
    counts = Counter(values)
    return sorted(counts, key=lambda value: (-counts[value], value))


def _limits(found: FormatSurvey, untimed: int, advice: dict[Fidelity, str]) -> Iterator[str]:
    def some(calls: int) -> str:
        return "In every call," if calls == found.served else f"In {calls:,} of {found.served:,} calls,"

    for fidelity, cost in _COSTS.items():
        if calls := found.bodies.get(fidelity):
            yield f"{some(calls)} {cost} {advice.get(fidelity, '')}".rstrip()
    if calls := found.served - found.with_usage:
        yield f"{some(calls)} there is no usage, so tokens and cost are estimates that no bill confirms."
    if calls := found.with_usage - found.with_cache_counts:
        yield f"{some(calls)} cached tokens are not counted, so the hit rate is not measured."
    if untimed:
        yield f"{some(untimed)} there is no time, so expiry cannot be seen, and any window leaves them out."
    if calls := found.served - found.labels["route"].calls:
        yield f"{some(calls)} no route is logged, so one is inferred from the prompt. --route names a field for it."
