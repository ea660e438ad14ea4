import pytest

from pipeline.causes.places import locate, without_indexes

TOOL = '{"description":"Line\\none é HERE","input_schema":{"enum":["a","b THERE"],"limit":12345},"name":"x"}'


@pytest.mark.parametrize(
    ("sought", "place"),
    [
        ("HERE", ("tools[3].description", 11)),
        ("THERE", ("tools[3].input_schema.enum[1]", 2)),
        ("345", ("tools[3].input_schema.limit", None)),
        ("imit", ("tools[3].input_schema", None)),
    ],
)
def test_a_character_of_a_tool(sought, place):
    assert locate("tools[3]", "tool", TOOL, TOOL.index(sought)) == place


def test_text_that_looks_like_json_is_still_text():
    assert locate("system[0].text", "text", TOOL, 30) == ("system[0].text", 30)


def test_without_indexes():
    assert (without_indexes("messages[12].content[0].text"), without_indexes(None)) == ("messages.content.text", "")
