import json
from pathlib import Path

import pytest
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from pipeline.call import Call
from pipeline.dialects.body import decode_body
from pipeline.dialects.hashes import canonical_text, part_hash
from pipeline.dialects.prompt import read_prompt
from pipeline.ingest.tabulate import tabulate

PAGE = (Path(__file__).parents[3] / "docs" / "hashes.md").read_text("utf-8")
VECTORS = PAGE.rpartition("```text\n")[2].removesuffix("\n```\n").split("\n\n")


def only_part(request):
    (part,) = read_prompt(decode_body(request)).parts
    return part


@pytest.mark.parametrize("vector", VECTORS, ids=range(len(VECTORS)))
def test_documented_vectors(vector):
    (_, request), *blocks, (_, form), (_, digest) = (line.split(maxsplit=1) for line in vector.split("\n"))
    texts = [json.loads(value) if name == "text" else value for name, value in blocks]
    form = json.loads(form)

    assert [int(line.split()[1]) for line in form.split("\n")[1:]] == [xxh3_64_intdigest(t.encode()) for t in texts]
    assert xxh3_64_hexdigest(form.encode()) == digest
    assert [canonical_text(block) for block in only_part(request).blocks] == texts
    assert part_hash(only_part(request)) == int(digest, 16)
    assert tabulate([Call(body=decode_body(request))]).blocks["part_hash"].to_list() == [int(digest, 16)] * len(texts)


def user(*content):
    return [{"role": "user", "content": list(content)}]


def text(value):
    return {"type": "text", "text": value}


def result(call_id):
    return [{"role": "tool", "tool_call_id": call_id, "content": "ok"}]


def image(data):
    return user({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}})


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        pytest.param(
            '[{"role":"user","content":"\\u00e9"}]', '[{ "content": "é", "role": "user" }]', True, id="escapes"
        ),
        pytest.param(user(text("a")), {"contents": [{"parts": [{"text": "a"}]}]}, True, id="another API"),
        pytest.param(user(text("a")), user(text("a ")), False, id="trailing space"),
        pytest.param(user(text("ab")), user(text("a"), text("b")), False, id="split in two"),
        pytest.param(user(text("a"), text("b")), user(text("b"), text("a")), False, id="block order"),
        pytest.param(result("c1"), result("c2"), False, id="answers another call"),
        pytest.param(image("AAAA"), image("AAAB"), False, id="another image"),
    ],
)
def test_what_changes_a_hash(one, other, same):
    assert (part_hash(only_part(one)) == part_hash(only_part(other))) is same
