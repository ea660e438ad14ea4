import pickle
import stat
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from pipeline.errors import CacheleakError
from pipeline.result import Figures, Finding, Group, Piece, Result
from pipeline.store.files import LocalFiles
from pipeline.store.schema import OUTCOMES
from pipeline.store.store import Store
from pipeline.window import Window
from tests.formats.writers import WRITERS
from tests.pipeline.formats.reading import NATIVE
from tests.pipeline.ingest.logs import EVERYTHING, START, contents, day, ids, ids_of, lines, put, read, record, records


def save(store, window, requests=1):
    finding = Finding(
        **{"id": "f", "cause": "timestamp", "title": "", "fix": "", "confidence": "predicted", "first_seen": None},
        **{"saving_usd": 2.0, "saving_tokens": 1.0, "requests": 1, "template": [Piece("quote", "parcels")]},
    )
    group = Group(agent="support", route="/chat", findings=[finding])
    result = Result(window=window, totals=Figures(requests=requests), groups=[group])
    Store(store).save_result(
        result, pl.DataFrame({"call_key": [str(requests)]}).match_to_schema(OUTCOMES, missing_columns="insert").lazy()
    )
    return result


def test_a_window_has_its_start_and_not_its_end(logs, store):
    untimed = record(50, timestamp=None)
    read(store, put(logs / "log", lines([*records(5), *records(2, on=3), untimed])))
    assert ids(store, Window(START + timedelta(seconds=1), START + timedelta(seconds=3))) == ids_of(records(2, 1))
    assert ids(store, Window(day(3).start, None)) == ids_of(records(2, on=3))
    assert ids(store, day(9)) == contents(store, day(9)) == []
    assert len(ids(store)) == 8
    assert Store(store).days() == [date(2027, 1, 2), date(2027, 1, 3)]


def test_a_store_keeps_to_the_commits_that_it_first_saw(logs, store):
    read(store, put(logs / "a", lines(records(2))))
    pinned = Store(store)
    pinned.scan_requests(EVERYTHING)
    read(store, put(logs / "b", lines(records(2, first=2))))
    assert pickle.loads(pickle.dumps(pinned)).scan_requests(EVERYTHING).collect().height == 2


def test_each_block_is_stored_once_a_day(logs, store):
    for number, on in enumerate([2, 2, 3]):
        read(store, put(logs / str(number), lines([record(number, on), record(number + 10, on)])))
    for table in "blocks", "texts":
        assert [sum(file.rows for file in Store(store).files(table, day(on))) for on in (2, 3)] == [1 + 4, 1 + 2]


def test_a_night_opens_no_table_of_other_nights(logs, store, monkeypatch):
    for on in range(1, 9):
        put(logs / f"2027-01-{on:02}/log", lines(records(3, on=on)))
        if on == 8:
            old = {str(path) for path in store.rglob("*.parquet")}
            used = set()
            monkeypatch.setattr(LocalFiles, "local_path", lambda _, address, used=used: used.add(address) or address)
        read(store, logs, window=day(on))
        assert len(contents(store, day(on))) == 3
    assert [path.split("/")[-2] for path in used & old] == ["checkpoints"]


def test_only_its_owner_can_read_it(logs, store):
    read(store, put(logs / "log", lines(records(2))))
    save(store, day(2))
    assert {stat.S_IMODE(path.stat().st_mode) for path in [store, *store.rglob("*")]} == {0o600, 0o700}


@pytest.mark.parametrize("log_format", ["native", *WRITERS])
def test_nothing_of_the_envelope_or_the_answer_is_stored(log_format, logs, store):
    entry = NATIVE | {"route": "https://user:hunter2@example.com/chat?key=hunter2"}
    entry["response"] = entry["response"] | {"content": [{"type": "text", "text": "hunter2"}]}
    secrets = {"headers": {"Authorization": "hunter2"}, "api_key": "hunter2", "user": "hunter2"}
    rows = [entry, entry] if log_format == "native" else WRITERS[log_format](entry, 0)
    log = lines(row | secrets for row in rows).replace(b"sk-not-a-real-key", b"hunter2")
    log = log.replace(b"anthropic.com/v1/messages", b"anthropic.com/v1/messages?key=hunter2")
    assert read(store, put(logs / "log", log + b'{"authorization": "hunter2')).calls
    stored = [repr(pl.read_parquet(path).rows()) for path in store.rglob("*.parquet")]
    assert "hunter2" not in "".join(stored + [path.read_text() for path in store.rglob("*.json")])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("runs", [1, 2])
def test_two_exports_merge_into_the_best_of_each(order, runs, logs, tmp_path):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 0, "output_tokens": 5}
    whole = record(1, session="s1")
    whole["response"]["usage"] = usage
    with_body = record(1, agent=None)
    with_bill = whole | {"request": {"model": "claude-sonnet-4-5"}}
    for number, entry in enumerate([with_body, with_bill][::order]):
        put(logs / str(number), lines([record(0), entry]))
        if runs == 2 or number:
            read(tmp_path / "merged", logs)
    read(tmp_path / "whole", put(tmp_path / "whole.jsonl", lines([record(0), whole])))
    assert contents(tmp_path / "merged") == contents(tmp_path / "whole")
    assert Store(tmp_path / "merged").coverage(day(2)).duplicate_records == 2


def test_results_are_kept_by_window_and_replaced_by_a_rerun(store):
    assert Store(store).latest_result() is None
    third, _, second = save(store, day(3), 3), save(store, day(2), 1), save(store, day(2), 2)
    kept = Store(store)
    assert kept.latest_result() == second
    assert kept.outcomes(second).collect()["call_key"].to_list() == ["2"]
    assert list(kept.results(before=day(4).start, since=day(1).start)) == [second, third]
    assert list(kept.results(before=day(3).start, since=day(2).start)) == [second]


def test_replaced_results_are_deleted_in_time(store, monkeypatch):
    monkeypatch.setattr("pipeline.store.results.REPLACED_KEPT_FOR", timedelta(0))
    for window in day(2), day(2), Window(), Window(datetime(1, 1, 1, tzinfo=UTC), None):
        assert save(store, window) == Store(store).latest_result()
    assert len(list(store.glob("*/results/*"))) == 3 * 2


def test_late_calls_make_their_window_stale_until_it_is_analysed_again(logs, store):
    read(store, put(logs / "a", lines(records(3))), window=day(2))
    save(store, day(2))
    assert read(store, put(logs / "copy", lines(records(2)))).late_records == 0
    assert Store(store).stale_windows() == []
    summary = read(store, put(logs / "b", lines(records(5) + records(4, on=3))), window=day(3))
    assert (summary.late_records, summary.late_days) == (2, [date(2027, 1, 2)])
    assert Store(store).stale_windows() == [day(2)]
    assert [Store(store).coverage(day(on)).late_records for on in (1, 2, 3, 4)] == [0, 2, 2, 0]
    save(store, day(2))
    assert Store(store).stale_windows() == []


def test_too_much_damage_is_judged_for_the_window(logs, store):
    put(logs / "a", lines(records(5)) + b"junk\n")
    put(logs / "b", lines(records(90, on=3)))
    for _ in range(2):
        assert read(store, logs, window=day(2)).too_many_unreadable.startswith("1 of 6 records could not be read")
        assert read(store, logs, window=day(3)).too_many_unreadable is None
        assert read(store, logs).too_many_unreadable is None


def test_a_newer_format_is_refused(logs, store):
    (store / "v2").mkdir(parents=True)
    for use in (
        lambda: read(store, put(logs / "log", b"")),
        Store(store).latest_result,
        lambda: Store(store).prune(date.max),
    ):
        with pytest.raises(CacheleakError, match=r"format version 2.*Upgrade"):
            use()


class TestPrune:
    @pytest.fixture(autouse=True)
    def two_nights(self, logs, store):
        read(store, put(logs / "log", lines(records(3) + records(3, on=3))))
        save(store, day(2)), save(store, day(2)), save(store, day(3))

    def test_a_dry_run_says_the_same_and_changes_nothing(self, store):
        before = {path: path.read_bytes() for path in store.rglob("*.*")}
        dry = Store(store).prune(date(2027, 1, 3), dry_run=True)
        assert {path: path.read_bytes() for path in store.rglob("*.*")} == before
        assert dry == Store(store).prune(date(2027, 1, 3))
        assert (dry.days, dry.files, dry.results) == ([date(2027, 1, 2)], 1, 1)
        assert Store(store).prune(date(2027, 1, 3)) == ([], 0, 0, 0)

    def test_earlier_text_goes_and_all_else_stays(self, logs, store):
        later = contents(store, day(3))
        Store(store).prune(date(2027, 1, 3))
        assert [path.parts[-3] for path in store.rglob("texts/*")] == ["2027-01-03"]
        assert [b"parcels" in path.read_bytes() for path in sorted(store.glob("*/results/*.json"))] == [False] * 2 + [
            True
        ]
        assert [result.groups[0].findings[0].saving_usd for result in Store(store).results()] == [2.0, 2.0]
        assert (contents(store, day(3)), ids(store, day(2))) == (later, ids_of(records(3)))
        assert read(store, logs).files_read == 0

    def test_a_write_that_breaks_off_loses_no_result(self, store, monkeypatch):
        def empty_then_fail(_, address, data):  # as Azure does
            Path(address).write_bytes(b"")
            raise ConnectionResetError

        with monkeypatch.context() as patch, pytest.raises(CacheleakError):
            patch.setattr(LocalFiles, "write", empty_then_fail)
            Store(store).prune(date(2027, 1, 3))
        listed_before = Store(store).results()
        assert [result.totals.requests for result in listed_before] == [1, 1]
        assert Store(store).prune(date(2027, 1, 3)).results == 1
        assert [bool(result.groups[0].findings[0].template) for result in listed_before] == [False, True]

    def test_a_job_that_is_running_finds_the_text_missing(self, store):
        running = Store(store)
        hashes = running.blocks(day(2), running.scan_requests(day(2)).collect()["parts"].explode())["rendered_hash"]
        assert len(running.texts(day(2), hashes)) == 4
        Store(store).prune(date(2027, 1, 3))
        assert len(running.texts(day(2), hashes)) == 0

    def test_a_pruned_window_keeps_its_result_when_late_calls_come(self, logs, store):
        Store(store).prune(date(2027, 1, 3))
        assert read(store, put(logs / "late", lines([record(9)]))).late_records == 1
        assert Store(store).stale_windows() == []
