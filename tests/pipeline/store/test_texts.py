import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.store.differences import difference, rebuild
from pipeline.store.texts import Texts, TextWriter
from tests.pipeline.store.frames import all_texts


def prose(seed, words=3000):
    return " ".join(random.Random(seed).choices([f"wörd{number}" for number in range(500)], k=words))


A, B, C = prose("a"), prose("b"), prose("c")


def written(texts, first_hash=0):
    writer = TextWriter()
    for rendered_hash, text in enumerate(texts, first_hash):
        writer.add(rendered_hash, text)
    return writer.frame()


@pytest.mark.parametrize(
    ("make", "bases"),
    [
        pytest.param(lambda n: f"Now: {n**5}. {A}", 1, id="slot at the start"),
        pytest.param(lambda n: f"{n**3}{A}{n**4}", 1, id="slots at both ends"),
        pytest.param(lambda n: f"{A}{n}{B}{n**9}{C}{n}", 1, id="slots far apart"),
        pytest.param(lambda n: f"{A}{prose(n, 40 + 3 * n)}{B}", 1, id="a changing region"),
        pytest.param(lambda n: f"{n}{(A, B, C)[n % 3]}{n}", 3, id="interleaved templates"),
        pytest.param(lambda n: A + B[: n * 20], 1, id="growing"),
        pytest.param(lambda n: f"{A[:200]}{prose(n)}{A[-200:]}", 30, id="only the ends are shared"),
    ],
)
def test_near_duplicates_are_small_and_come_back_exactly(make, bases):
    texts = [make(n) for n in range(30)]
    frame = written(texts)
    assert all_texts(frame) == dict(enumerate(texts))
    assert frame["base_hash"].null_count() == bases
    assert all(len(new) < 1500 for new in frame.drop_nulls("base_hash")["text"])


EDITS = st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 400), st.text("ab😀", max_size=80)), max_size=6)


@given(st.sampled_from([A[:3000], "ab" * 1500, "a" * 3000]), EDITS)
def test_any_difference_rebuilds_its_text(base, edits):
    text = base
    for start, removed, inserted in edits:
        text = text[:start] + inserted + text[start + removed :]
    found = difference(text, base)
    assert found is None or rebuild(found, base) == text


def test_selecting_brings_bases_along():
    files = [(written([f"0{A}", f"1{A}", "small"]).lazy(), 3), (written([f"1{A}", "small"], first_hash=1).lazy(), 2)]
    assert Texts([files[:1]], pl.Series([1, 99], dtype=pl.UInt64)) == {0: f"0{A}", 1: f"1{A}"}
    assert Texts([files], pl.Series([1], dtype=pl.UInt64))[1] == f"1{A}"


def test_files_are_opened_only_until_every_text_is_found():
    batches = iter([[(written([f"0{A}", f"1{A}"], first_hash).lazy(), 2)] for first_hash in (0, 2, 4)])
    texts = Texts(batches, pl.Series([1, 3], dtype=pl.UInt64))
    assert (texts[1], texts[3], len(list(batches))) == (f"1{A}", f"1{A}", 1)


def test_texts_come_from_any_chunk_of_a_file():
    texts = [f"0{A}", *map(str, range(1000)), f"1{A}"]
    assert all_texts(written(texts)) == dict(enumerate(texts))


def test_a_difference_without_its_base_is_missing():
    texts = all_texts(written([f"0{A}", f"1{A}"]).tail(1))
    assert (1 in texts, texts.get(1)) == (False, None)
