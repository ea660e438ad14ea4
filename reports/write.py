"""The report folder."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from pipeline.errors import CacheleakError
from pipeline.result import Result
from reports.digest import Digest, in_zone
from reports.files import replace_file, replacing
from reports.markdown import render_markdown
from reports.metrics import render_metrics, render_outcome
from reports.page import render_failure, render_page, store_named_in

if TYPE_CHECKING:
    import polars as pl

PAGE, DATA, REQUESTS, SUMMARY, METRICS = "report.html", "report.json", "requests.parquet", "summary.md", "metrics.prom"
EMAILS = ("email.eml", "email-[0-9]*.eml")
INDENTED_BYTES = 2_000_000  # nobody reads a larger file by eye
PREVIOUS = "previous-{}"
SET_ASIDE = (DATA, REQUESTS, SUMMARY, PAGE)


def write_reports(digest: Digest, outcomes: "pl.LazyFrame", out: Path, store: str | None = None) -> None:
    """No file is replaced until all are written, so a failure leaves the earlier report whole."""
    data = msgspec.json.encode(in_zone(digest.result, "UTC"))
    contents = {
        DATA: msgspec.json.format(data) + b"\n" if len(data) < INDENTED_BYTES else data,
        PAGE: render_page(digest, store).encode(),
        SUMMARY: render_markdown(digest).encode(),
        METRICS: render_metrics(digest.result).encode(),
    }
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as unfinished:
        for name, content in contents.items():
            unfinished.enter_context(replacing(out / name)).write_bytes(content)
        outcomes.sink_parquet(unfinished.enter_context(replacing(out / REQUESTS)))
    for name in SET_ASIDE:
        (out / PREVIOUS.format(name)).unlink(missing_ok=True)


def write_failure(message: str, out: Path) -> None:
    """Sets the earlier report aside, where nothing will send it as this run's, and says that the run failed."""
    if (out / DATA).exists():
        for name in SET_ASIDE:  # before any write, since the disk may be full
            with suppress(FileNotFoundError):
                (out / name).replace(out / PREVIOUS.format(name))
    elif not (out / PREVIOUS.format(DATA)).exists():
        return
    (out / METRICS).unlink(missing_ok=True)
    replace_file(out / METRICS, render_outcome(succeeded=False).encode())
    replace_file(out / PAGE, render_failure(message, PREVIOUS.format(PAGE)).encode())


def read_report(out: Path) -> Result:
    try:
        return msgspec.json.decode((out / DATA).read_bytes(), type=Result)
    except FileNotFoundError as error:
        raise CacheleakError(f"{out / DATA} does not exist. Run `cacheleak report` first, or set --out.") from error
    except msgspec.DecodeError as error:
        raise CacheleakError(f"{out / DATA} is not a report: {error}. Run `cacheleak report` to rewrite it.") from error


def read_store_address(out: Path) -> str | None:
    with suppress(FileNotFoundError):
        return store_named_in((out / PAGE).read_text(encoding="utf-8", errors="replace"))
    return None
