from datetime import timedelta

import pytest

from pipeline.store.commits import DataFile
from pipeline.store.lookup import likeliest_first
from pipeline.store.store import Store
from pipeline.window import Window
from tests.pipeline.ingest.logs import START, lines, put, read, records


def seconds(first, last):
    return Window(START + timedelta(seconds=first), START + timedelta(seconds=last))


@pytest.mark.parametrize("count", [3, 4, 5, 8, 9, 10])
def test_every_file_comes_once_and_the_windows_own_come_first(count):
    files = [DataFile("blocks", START.date(), str(n), 1, "", seconds(10 * n, 10 * n + 9)) for n in range(count)]
    batches = list(likeliest_first(files, seconds(21, 22)))
    assert batches[:2] == [[files[2]], [files[0]]]
    assert sorted((file for batch in batches for file in batch), key=files.index) == files


def test_a_block_is_found_where_an_earlier_request_stored_it(logs, store):
    for first in (0, 10, 20):
        read(store, put(logs / str(first), lines(records(3, first=first))))
    stored, late = Store(store), seconds(20, 23)
    parts = stored.scan_requests(late).collect()["parts"].explode().unique()
    blocks = stored.blocks(late, parts)
    assert set(blocks["part"]) == set(parts)
    assert len(dict(stored.texts(late, blocks["rendered_hash"]))) == len(parts) == 4
