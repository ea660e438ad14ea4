import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.ingest.documents import Document
from pipeline.ingest.record import TOO_LARGE

TRICKY_TEXT = st.text('"\\{}[],:\n é😀u')
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | TRICKY_TEXT | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY_TEXT, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.lists(st.dictionaries(TRICKY_TEXT, VALUES, max_size=3), max_size=6)


@pytest.fixture(autouse=True, scope="module")
def small_buffers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pipeline.ingest.documents.CHUNK_BYTES", 97)
        patch.setattr("pipeline.ingest.documents.LARGE_OBJECT_BYTES", 2000)
        patch.setattr("pipeline.ingest.record.MAX_RECORD_BYTES", 20_000)
        yield


def split(text):
    return list(Document(io.BytesIO(text.encode())))


@given(OBJECTS, st.sampled_from([None, 0, 2]), st.booleans(), st.integers(0, 1200))
def test_every_object_is_found_at_its_offset_and_line(objects, indent, in_array, padding):
    objects = [{"padding": "x" * padding}, *objects]
    text = json.dumps(objects, indent=indent) if in_array else "".join(json.dumps(o, indent=indent) for o in objects)
    found = split(text)
    assert json.dumps([json.loads(value) for _, _, value in found]) == json.dumps(objects)
    for offset, line, value in found:
        assert text.encode().startswith(value, offset)
        assert line == text.count("\n", 0, offset) + 1


ENTRIES = [{"number": number, "text": "x" * 500} for number in range(60)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("document", "wrap"),
    [
        pytest.param(
            {"log": {"creator": {"name": "]"}, "pages": [], "entries": ENTRIES, "comment": 1}},
            lambda entry: {"log": {"entries": [entry]}},
            id="HAR",
        ),
        pytest.param({"requests": ENTRIES}, lambda entry: {"requests": [entry]}, id="batch"),
    ],
)
def test_an_envelope_past_the_limit_is_passed_on_an_item_at_a_time(document, wrap, indent):
    found = split(json.dumps(document, indent=indent) * 2)
    assert [json.loads(value) for _, _, value in found] == [wrap(entry) for entry in ENTRIES] * 2


def test_a_large_record_stays_whole():
    record = {"request": {"messages": ENTRIES[:20]}, "events": []}
    assert [json.loads(value) for _, _, value in split(json.dumps(record, indent=1))] == [record]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("in_array", [True, False])
@pytest.mark.parametrize("filling", ["x" * 90_000, '\\"}]\\' * 20_000, [[{}]] * 9000], ids=["text", "escapes", "lists"])
def test_a_value_past_the_limit_costs_only_itself(filling, in_array, indent):
    objects = [{"a": 1}, {"large": filling}, {"b": 2}]
    text = json.dumps(objects, indent=indent) if in_array else " ".join(json.dumps(o, indent=indent) for o in objects)
    first, large, last = (value for _, _, value in split(text))
    assert (json.loads(first), large, json.loads(last)) == ({"a": 1}, TOO_LARGE, {"b": 2})
