import json

from tests.end_to_end.traffic import write_log
from tests.formats import writers
from tests.pipeline.formats.reading import BODY, NATIVE, QUESTION, RESPONSE, START

PAYLOAD = next(writers.litellm(NATIVE, 0))


def test_says_the_format_the_fields_and_what_is_missing(cacheleak, tmp_path):
    write_log(
        "logs/a.jsonl", [PAYLOAD, PAYLOAD | {"id": "msg_02", "messages": [QUESTION]}, PAYLOAD | {"cache_hit": True}, 7]
    )
    result = cacheleak("inspect", "logs")
    text = " ".join(result.output.split())
    assert result.exit_code == 0
    for expected in (
        "LiteLLM logging payloads (--format litellm) Calls 2 served, 0 failed",
        "Prompts 1 exact, 1 partial",
        "Agent in 2, from request_tags.agent: support",
        "In 1 of 2 calls, part of the prompt is missing",
        "store_prompts_in_spend_logs",
        "1 record: answered from the gateway's own cache",
        "a.jsonl:4: unexpected JSON",
    ):
        assert expected in text
    assert "parcel" not in text
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]


def test_json_with_labels_from_another_file_and_a_chosen_field(cacheleak):
    for name, export in zip("ab", writers.openinference(NATIVE, 0), strict=True):
        write_log(f"logs/{name}.jsonl", [export])
    (found,) = json.loads(cacheleak("inspect", "logs", "--json", "--agent", "llm.provider").output)["formats"]
    assert (found["name"], found["served"], found["limits"]) == ("openinference", 1, [])
    assert found["labels"]["agent"] == {"calls": 1, "fields": ["llm.provider"], "values": ["anthropic"]}
    assert found["labels"]["route"] == {"calls": 1, "fields": ["http.route"], "values": ["/chat"]}


def test_the_table_that_it_suggests_reads_the_log(cacheleak, tmp_path):
    write_log("own.jsonl", [{"at": START, "call": {"sent": BODY, "got": RESPONSE}, "ctx": {"app": "crm"}}])
    unknown = cacheleak("inspect", "own.jsonl")
    assert unknown.exit_code == 2
    (tmp_path / "cacheleak.toml").write_text(unknown.stdout[unknown.stdout.index("[formats.mine]") :])
    (found,) = json.loads(cacheleak("inspect", "own.jsonl", "--json").output)["formats"]
    assert (found["first"], found["with_cache_counts"], found["bodies"]) == (
        "2027-01-02T22:00:16.120000Z",
        1,
        {"exact": 1},
    )
    assert found["labels"]["agent"]["values"] == ["crm"]


def test_a_label_cannot_steer_the_terminal(cacheleak):
    write_log("log.jsonl", [NATIVE | {"agent": "\x1b[2Jcrm"}])
    output = cacheleak("inspect", "log.jsonl", color=True).output
    assert "crm" in output
    assert "\x1b" not in output
