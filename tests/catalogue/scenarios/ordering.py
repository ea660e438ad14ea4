"""Faults 3 to 5, and white space and roles: the same content, sent differently."""

import json
from dataclasses import replace

from tests.catalogue import targets as to
from tests.catalogue.prompts import edited, message, user
from tests.catalogue.scenario import POLICY, scenario


@scenario("f03-tools-claude", to.CLAUDE, "tool_order", part="tools")
@scenario("f03-tools-converse", to.BEDROCK, "tool_order", part="tools")
@scenario("f03-tools-responses", to.GPT_5, "tool_order", part="tools")
@scenario("f03-tools-deepseek", to.DEEPSEEK, "tool_order", part="tools")
@scenario("f03-last-tools-only", to.GPT_41, "tool_order", part="tools", given={"settled": 6})
@scenario("f03-order-by-conversation", to.CLAUDE, "tool_order", part="tools", given={"lasting": True})
def shuffled_tools(a, settled=0, lasting=False):
    tools, rules = a.tools(12), a.rules(1500)
    for start in a.times(9):
        own = a.shuffled(tools)
        for at, history in a.loop(start, 4, tools):
            yield a.turn(at, rules, history, own if lasting else tools[:settled] + a.shuffled(tools[settled:]))


@scenario("f03-lines-claude", to.CLAUDE, "list_order", near="Skills:\n")
@scenario("f03-lines-gemini", to.GEMINI, "list_order", near="Skills:\n")
@scenario("f03-items-on-one-line", to.GPT_41, "list_order", near="Skills:\n", given={"joint": ", "})
def shuffled_list(a, joint="\n"):
    skills, rules = sorted(a.words(4) for _ in range(12)), a.rules()
    for at in a.times():
        yield a.ask(at, f"Skills:\n{joint.join(a.shuffled(skills))}\n\n{rules}", [user(a.text(60))])


@scenario("f04-added-claude", to.CLAUDE, "tool_set", part="tools", tolerance=POLICY, given={"change": "added"})
@scenario("f04-added-gpt-5.6", to.GPT_56, "tool_set", part="tools", tolerance=POLICY, given={"change": "added"})
@scenario("f04-removed-openai", to.GPT_41, "tool_set", part="tools", tolerance=POLICY, given={"change": "removed"})
@scenario("f04-picked-converse", to.BEDROCK, "tool_set", part="tools", tolerance=POLICY, given={"change": "picked"})
@scenario("f04-edited-claude", to.CLAUDE, "tool_set", part="tools", tolerance=POLICY, given={"change": "edited"})
def changing_tool_set(a, change):
    tools, rules = a.tools(9), a.rules(2000)
    reworded = [*tools[:8], replace(tools[8], description=a.text(120))]
    for start in a.times(6):
        extra = a.random.sample(tools[5:], 2)
        for turn, (at, history) in enumerate(a.loop(start, 9, tools[:5], returned=900)):
            offered = {
                "added": tools[:5] + extra[: turn // 3],
                "removed": [tool for tool in tools if tool not in extra[: turn // 3]],
                "picked": tools[:5] + [tool for tool in tools[5:] if a.random.random() < 0.5],
                "edited": reworded if turn >= 6 else tools,
            }
            yield a.turn(at, rules, history, tools if a.fixed else offered[change])


def reordered(a, text):
    return json.dumps(dict(a.shuffled(json.loads(text).items())))


@scenario("f05-schema-claude", to.CLAUDE, "key_order", part="tools")
@scenario("f05-schema-openai", to.GPT_41, "key_order", part="tools")
def schema_keys(a):
    tools, rules = a.tools(), a.rules(2000)
    for at in a.times():
        schemas = [json.loads(tool.text) for tool in tools]
        texts = [json.dumps(s | {"properties": dict(a.shuffled(s["properties"].items()))}) for s in schemas]
        sent = [replace(tool, text=text) for tool, text in zip(tools, texts, strict=True)]
        yield a.ask(at, rules, [user(a.text(60))], sent)


@scenario("f05-json-in-text", to.GPT_5, "key_order", near="Settings: ")
@scenario("f05-indented-json-in-text", to.VERTEX, "key_order|list_order", near="Settings: ", given={"indent": 2})
def json_in_the_system_prompt(a, indent=None):
    settings, rules = [(f"option_{letter}", a.words(3)) for letter in "abcdefgh"], a.rules()
    for at in a.times():
        text = json.dumps(dict(a.shuffled(settings)), indent=indent)
        yield a.ask(at, f"Settings: {text}\n{rules}", [user(a.text(60))])


def any_key_order(a, block, newest):
    return replace(block, text=reordered(a, block.text)) if block.kind == "call" else block


def compact_once_stored(a, block, newest):
    stored = block.kind == "call" and not newest and not a.fixed
    return replace(block, text=json.dumps(json.loads(block.text), separators=(",", ":"))) if stored else block


def trimmed_once_stored(a, block, newest):
    return replace(block, text=f"\n\n{block.text}") if block.kind == "text" and newest and not a.fixed else block


@scenario("f05-arguments-claude", to.CLAUDE, "key_order", part="history", given={"edit": any_key_order})
@scenario("f05-arguments-string", to.GPT_41, "key_order", part="history", given={"edit": any_key_order})
@scenario(
    "f05-arguments-spacing", to.GPT_5, "key_order|whitespace", part="history", given={"edit": compact_once_stored}
)
@scenario("whitespace-trimmed-reply", to.CLAUDE, "whitespace", part="history", given={"edit": trimmed_once_stored})
def history_serialised_again(a, edit):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(4):
        for at, history in a.loop(start, 8, tools, returned=1200):
            older = edited(history[1:-2], lambda block: edit(a, block, False))
            newest = edited(history[1:][-2:], lambda block: edit(a, block, True))
            yield a.turn(at, rules, [history[0], *older, *newest], tools)


@scenario("f05-new-call-ids", to.CLAUDE, "key_order|random_id|history_rewrite", part="history")
@scenario("f05-new-call-ids-openai", to.GPT_41, "key_order|random_id|history_rewrite", part="history")
def call_ids_made_up_again(a):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(4):
        for at, history in a.loop(start, 8, tools, returned=700):
            ids = {block.id: f"call_{a.hex(16)}" for turn in history for block in turn.blocks if block.id}
            renamed = edited(history, lambda block, ids=ids: replace(block, id=ids.get(block.id, "")))
            yield a.turn(at, rules, history if a.fixed else renamed, tools)


@scenario("whitespace-line-ends", to.CLAUDE, "whitespace")
@scenario("whitespace-line-ends-openai", to.GPT_41, "whitespace")
def stray_white_space(a):
    lines, rules = [a.words(8) for _ in range(8)], a.rules()
    for at in a.times():
        ends = a.random.choices(["\n", " \n", "\r\n", "\n\n"], k=len(lines))
        head = "".join(line + ("\n" if a.fixed else end) for line, end in zip(lines, ends, strict=True))
        yield a.ask(at, head + rules, [user(a.text(60))])


@scenario("role-system-or-developer", to.GPT_41, "role_mismatch")
def two_clients_name_the_role_differently(a):
    rules = a.rules(1500)
    for start in a.times(5):
        for turn, (at, history) in enumerate(a.chat(start, 8, answered=900)):
            yield a.turn(at, message("developer" if turn % 2 and not a.fixed else "system", rules), history)


@scenario("role-changes-once-stored", to.CLAUDE, "role_mismatch", part="history")
def observation_replayed_as_the_assistant(a):
    rules = a.rules(1500)
    for start in a.times(4):
        stored = []
        for at, history in a.chat(start, 8, answered=500):
            observation = f"Observation: {a.text(40)}"
            stored += history[-2:-1]
            yield a.turn(at, rules, [*stored, user(observation), history[-1]])
            stored += [message("user" if a.fixed else "assistant", observation), history[-1]]
