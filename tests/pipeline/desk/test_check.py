"""The stable prefix of a few runs, and the cause that ends it."""

import json
import uuid

import pytest

import cacheleak

RULES = "Answer in plain words, and cite the manual. " * 100  # 4,400 characters


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def chat(system, *turns):
    return [say("system", system), *(say(("user", "assistant")[i % 2], text) for i, text in enumerate(turns))]


def tool(name, description="Looks things up.", properties=("a", "b")):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in properties}}
    return {"name": name, "description": description, "input_schema": schema}


def claude(tools=(), system=RULES, messages=None, **settings):
    body = {"model": "claude-sonnet-4-5", "tools": list(tools), "system": system}
    return body | {"messages": messages or [say("user", "Hi")]} | settings


def call(arguments):
    return say("assistant", None, tool_calls=[{"id": "c", "function": {"name": "f", "arguments": arguments}}])


def result(text):
    return say("tool", text, tool_call_id="c")


THOUGHT = {"type": "thinking", "thinking": "Hmm.", "signature": "s"}
IDS = [str(uuid.uuid5(uuid.NAMESPACE_DNS, name)) for name in "abc"]
START = chat(RULES, "Find it")

# The runs; then the stable messages, the cause and the index of the message at which they part.
CASES = {
    "identical": ([chat(RULES, "Hi")] * 3, 2, None, None),
    "a conversation that grows": ([chat(RULES, "a"), chat(RULES, "a", "b", "c")], 2, None, None),
    "another question": ([chat(RULES, "Where is my order?"), chat(RULES, "Cancel it all")], 1, None, 1),
    "numbered questions": ([chat(RULES, "q1"), chat(RULES, "q2")], 1, None, 1),
    "another image": (
        [chat(RULES, [{"type": "image", "source": {"type": "base64", "data": c * 40}}]) for c in "AB"],
        1,
        None,
        1,
    ),
    "timestamp": ([chat(f"Now: 2026-05-24T10:3{m}. {RULES}", "Hi") for m in "456"], 0, "timestamp", 0),
    "only the last run differs": ([chat(f"It is 09:1{m}. {RULES}", "Hi") for m in "4445"], 0, "timestamp", 0),
    "a later run differs earlier": ([chat(RULES, "a"), chat(RULES, "b"), chat(RULES + " ", "a")], 0, "whitespace", 0),
    "a timestamp that stays": (
        [chat(f"Since 2026-05-24T10:34. You help the customer {name}. {RULES}") for name in ("Ann", "Bob")],
        *(0, "per_user_value", 0),
    ),
    "id": ([chat(f"Request {value}. {RULES}") for value in IDS], 0, "random_id", 0),
    "retrieval": ([chat(f"<a>{word * 90}</a>{RULES}") for word in ("tea and ", "van or ")], 0, "dynamic_content", 0),
    "the question ahead of the rules": (
        [
            [say("user", f"{q}\n{RULES}")]
            for q in ("Where on earth is my last order?", "Please cancel all of it at once")
        ],
        *(0, "dynamic_content", 0),
    ),
    "list order": ([chat(f"Use:\n{items}\n{RULES}") for items in ("- aa\n- bb", "- bb\n- aa")], 0, "list_order", 0),
    "line endings": ([chat(f"Hi{end}{RULES}") for end in ("\n", "\r\n")], 0, "whitespace", 0),
    "role": ([[say(role, RULES)] for role in ("system", "user")], 0, "role_mismatch", 0),
    "tool order": ([claude([tool("a"), tool("b")]), claude([tool("b"), tool("a")])], 0, "tool_order", None),
    "a tool added": ([claude([tool("a")]), claude([tool("a"), tool("b")])], 0, "tool_set", None),
    "tools in one run only": ([claude(), claude([tool("a")])], 0, "tool_set", None),
    "schema keys": ([claude([tool("a", properties=keys)]) for keys in ("ab", "ba")], 0, "key_order", None),
    "a clock in a tool": ([claude([tool("a", f"As of 10:3{m}")]) for m in "45"], 0, "timestamp", None),
    "envelope keys": ([[{"role": "user", "content": RULES}], [{"content": RULES, "role": "user"}]], 1, None, None),
    "a string or a marked block": (
        [claude(), claude(system=[{"type": "text", "text": RULES, "cache_control": {"type": "ephemeral"}}])],
        *(2, None, None),
    ),
    "argument keys": ([[*START, call(a), result("x")] for a in ('{"a":1,"b":2}', '{"b":2,"a":1}')], 2, "key_order", 2),
    "sliding window": ([chat(RULES, *"abcde"), chat(RULES, *"cdefg")], 1, "history_rewrite", 1),
    "a result cleared": (
        [[*START, call("{}"), result(RULES)], [*START, call("{}"), result("[cleared]"), say("user", "More")]],
        *(3, "history_rewrite", 3),
    ),
    "a note that is not kept": (
        [chat(RULES, "Find it <note>3 open</note>"), chat(RULES, "Find it", "Done", "Thanks")],
        *(1, "history_rewrite", 1),
    ),
    "reasoning dropped": (
        [
            claude(messages=[say("user", "a"), say("assistant", c)])
            for c in ([THOUGHT, {"type": "text", "text": "b"}], "b")
        ],
        *(2, "history_rewrite", 2),
    ),
    "model": ([claude(), claude(model="claude-opus-4-5")], 0, "setting_change", None),
    "tool choice spares the system prompt": (
        [claude(), claude(tool_choice={"type": "any"})],
        1,
        "setting_change",
        None,
    ),
    "sampling": ([claude(temperature=0, max_tokens=9), claude(temperature=1, stream=True)], 2, None, None),
    "cache key": ([{"model": "gpt-5", "input": RULES, "prompt_cache_key": key} for key in "ab"], 0, "routing", None),
}


@pytest.mark.parametrize(("runs", "messages", "cause", "index"), CASES.values(), ids=CASES)
def test_causes(runs, messages, cause, index):
    for order in (runs, runs[::-1]):
        prefix = cacheleak.stable_prefix(order)
        assert (prefix.stable_messages, prefix.cause, prefix.message_index) == (messages, cause, index)


QUESTIONS = ("Where is my order?", "Cancel it all")


def asked(system=RULES):
    return [chat(system, question) for question in QUESTIONS]


# For each cause, runs that look like it and lose nothing.
HARMLESS = {
    "timestamp": asked(f"Since 2026-05-24T10:34. {RULES}"),
    "random_id": [{"request": claude(metadata={"user_id": value}), "session": value} for value in IDS],
    "per_user_value": [chat(RULES, text) for text in ("I am Ann. Where is my order?", "Bob here; cancel it all")],
    "dynamic_content": [chat(RULES, f"{word * 90}") for word in ("tea and ", "van or ")],
    "list_order": asked(f"Use:\n- bb\n- aa\n{RULES}"),
    "whitespace": asked(f"Hi  \r\n\t{RULES} "),
    "role_mismatch": [[*START, say(role, "Done")] for role in ("assistant", "model")],
    "tool_order": [claude([tool("b"), tool("a")], messages=[say("user", q)]) for q in QUESTIONS],
    "tool_set": [claude([tool("a") | marker]) for marker in ({}, {"cache_control": {"type": "ephemeral"}})],
    "key_order": [claude(), dict(reversed(claude().items()))],
    "history_rewrite": [chat(RULES, "a", "b", question) for question in QUESTIONS],
    "setting_change": [claude([tool("a")]), claude([tool("a")], tool_choice={"type": "auto"}, temperature=1)],
    "routing": [{"model": "gpt-5", "input": RULES * 2, "prompt_cache_key": "a", "user": user} for user in "ab"],
}


@pytest.mark.parametrize("runs", HARMLESS.values(), ids=HARMLESS)
def test_quiet(runs):
    prefix = cacheleak.stable_prefix(runs, 900)
    assert (prefix.passed, prefix.cause) == (True, None)


def test_every_cause_that_fires_has_a_quiet_case():
    assert {cause for _, _, cause, _ in CASES.values()} - {None} == set(HARMLESS)


def test_the_model_is_named_ahead_of_other_settings():
    runs = [claude(), claude(speed="fast"), claude(model="claude-opus-4-5")]
    reason = 'setting_change: `model` is "claude-sonnet-4-5" in run 0 and "claude-opus-4-5" in run 2.'
    assert cacheleak.stable_prefix(runs).reason == reason


def test_shared_text_that_ends_inside_a_message_is_not_called_too_short():
    prefix = cacheleak.stable_prefix([[say("user", RULES + question)] for question in QUESTIONS])
    assert (prefix.passed, prefix.stable_tokens, prefix.shared_tokens) == (False, 0, 1100)
    assert prefix.fix.startswith("Send the shared text as a message of its own")


def test_other_scripts_take_more_tokens():
    # 1,000 characters of three bytes each weigh as 3,400 ASCII ones.
    assert cacheleak.stable_prefix(asked("語" * 1000)).stable_tokens == 850


def test_three_runs_of_a_support_agent():
    prefix = cacheleak.stable_prefix([chat(f"You are a support agent. Now: 2026-05-24T10:3{m}") for m in "456"], 50)
    assert prefix[:8] == (0, 0, 50, False, "timestamp", 0, 45, "messages[0].content")


def test_the_offset_is_the_earliest_of_any_run():
    prefix = cacheleak.stable_prefix([chat(text) for text in ("at 10:34", "at 10:35", "at 11:00")])
    assert (prefix.offset, prefix.differing_run) == (4, 2)


def test_a_place_in_a_tool_is_a_path_into_it():
    prefix = cacheleak.stable_prefix([claude([tool("a"), tool("b", f"As of 10:3{m}")]) for m in "45"])
    assert (prefix.path, prefix.offset) == ("tools[1].description", 10)


@pytest.mark.parametrize(
    ("model", "threshold", "expected"),
    [
        pytest.param(None, None, (1100, 1024, True), id="default"),
        pytest.param(None, 1100, (1100, 1100, True), id="at the threshold"),
        pytest.param(None, 1101, (1100, 1101, False), id="just below"),
        pytest.param("claude-haiku-4-5", None, (1000, 4096, False), id="the model's minimum"),
        pytest.param("claude-haiku-4-5", 500, (1000, 500, True), id="the caller's wins"),
    ],
)
def test_threshold(model, threshold, expected):
    prefix = cacheleak.stable_prefix([{"model": model, "messages": chat(RULES, q)} for q in "ab"], threshold)
    assert (prefix.stable_tokens, prefix.threshold, prefix.passed) == expected


def test_tools_count_towards_the_tokens():
    tools = [tool("a", RULES)]
    prefix = cacheleak.stable_prefix([{"tools": tools, "messages": chat(text)} for text in ("one", "two")])
    assert (prefix.stable_messages, prefix.passed) == (0, True)
    assert prefix.stable_tokens == pytest.approx(len(json.dumps(tools)) / 4, rel=0.02)


@pytest.mark.parametrize(("marked", "advice"), [(False, "Put a cache marker"), (True, "Nothing to change")])
def test_a_stable_prefix_still_needs_its_marker(marked, advice):
    system = [{"type": "text", "text": RULES * 2} | ({"cache_control": {"type": "ephemeral"}} if marked else {})]
    assert advice in cacheleak.stable_prefix([claude(system=system, messages=[say("user", q)]) for q in "ab"]).fix


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        pytest.param([], "no runs", id="none"),
        pytest.param([chat("a")], "only one run", id="one"),
        pytest.param([[], []], "Run 0: the run is empty", id="empty lists"),
        pytest.param([chat("a"), "text"], "Run 1: a run is a list", id="text"),
        pytest.param(
            [{"model": "m", "input": "a", "previous_response_id": "r"}] * 2,
            "provider holds",
            id="history held elsewhere",
        ),
    ],
)
def test_refusals(runs, message):
    with pytest.raises(cacheleak.CacheleakError, match=message):
        cacheleak.stable_prefix(runs)
