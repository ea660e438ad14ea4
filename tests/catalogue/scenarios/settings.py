"""Faults 14 to 16: the text is right, and a setting, a side call or the routing loses the cache."""

from tests.catalogue import targets as to
from tests.catalogue.prompts import assistant, user
from tests.catalogue.scenario import POLICY, scenario


def flipping(name, target, setting, *values):
    return scenario(name, target, "setting_change", given={"setting": setting, "values": values})


@flipping("f14-tool-choice-claude", to.CLAUDE, "tool_choice", "auto", "any")
@flipping("f14-tool-choice-converse", to.BEDROCK, "tool_choice", "auto", "any")
@flipping("f14-thinking-budget", to.CLAUDE, "thinking", 1024, 2048, 4096, 8192)
@flipping("f14-effort-responses", to.GPT_5, "effort", "low", "medium", "high")
@flipping("f14-effort-gpt-5.6", to.GPT_56_CHAT, "effort", "low", "high")
@flipping("f14-model-claude", to.CLAUDE, "target", to.CLAUDE, to.CLAUDE_45)
@flipping("f14-model-openai", to.GPT_5, "target", to.GPT_5, to.GPT_51)
@scenario("h08-tool-choice-openai", to.GPT_41, given={"setting": "tool_choice", "values": ("auto", "none")})
def setting_flips(a, setting, values):
    tools, rules = a.tools(3), a.rules(1300)
    for start in a.times(4):
        for turn, (at, history) in enumerate(a.loop(start, 10, tools, returned=900)):
            value = values[0 if a.fixed else turn % len(values)]
            chosen = {"target": value} if setting == "target" else {"settings": {setting: value}}
            yield a.turn(at, rules, history, tools, **chosen)


@scenario("f14-last-turn-forbids-tools", to.CLAUDE, "setting_change")
def answer_forced_on_the_last_turn(a):
    tools, rules = a.tools(3), a.rules(1300)
    for start in a.times(8):
        for turn, (at, history) in enumerate(a.loop(start, 6, tools, returned=900)):
            choice = "none" if turn == 5 and not a.fixed else "auto"
            yield a.turn(at, rules, history, tools, settings={"tool_choice": choice})


@scenario("f15-on-its-own-route", to.CLAUDE, "side_call", route="/digest", tolerance=POLICY, given={"route": "/digest"})
@scenario("f15-transcript-claude", to.CLAUDE, "side_call", tolerance=POLICY, given={"flattened": True})
@scenario("f15-transcript-responses", to.GPT_5, "side_call", tolerance=POLICY, given={"flattened": True})
@scenario("f15-other-system-prompt", to.CLAUDE, "side_call", tolerance=POLICY)
@scenario("f15-other-system-prompt-openai", to.GPT_41, "side_call", tolerance=POLICY)
def summary_under_another_prefix(a, flattened=False, route="/main"):
    rules, instruction = a.rules(1300), "Summarise the conversation so far in ten lines."
    for start in a.times(6):
        turns = list(a.chat(start, 6, asked=200, answered=1200))
        yield from (a.turn(at, rules, history) for at, history in turns)
        at, history = turns[-1][0] + 20, turns[-1][1]
        reply, labels = assistant(a.text(60)), {"route": route}
        if a.fixed:
            yield a.ask(at, rules, [*history[:-1], a.mark(history[-1]), reply, user(instruction)], labels=labels)
        elif flattened:
            transcript = "\n\n".join(f"{said.role}: {said.blocks[0].text}" for said in [*history, reply])
            yield a.raw(at, instruction, [user(transcript)], labels=labels)
        else:
            yield a.raw(at, "You write summaries.", [*history, reply, user(instruction)], labels=labels)
        yield a.turn(at + 20, rules, [user(f"Summary: {a.text(150)}")])


@scenario("f16-deployments-claude", to.CLAUDE, "routing", tolerance=POLICY)
@scenario("f16-deployments-azure", to.AZURE, "routing", tolerance=POLICY)
@scenario("h06-pinned-deployments", to.CLAUDE, given={"pinned": True})
def shuffled_deployments(a, pinned=False):
    tools, rules, regions = a.tools(3), a.rules(1300), ("east", "west", "north")
    for number, start in enumerate(a.times(6, gap=25)):
        for at, history in a.loop(start, 9, tools, returned=900):
            anywhere = a.random.choice(regions)
            region = regions[number % 3] if a.fixed or pinned else anywhere
            yield a.turn(at, rules, history, tools, labels={"deployment": region})


@scenario("f16-random-cache-key", to.GPT_56, "routing")
@scenario("f16-cache-key-by-conversation", to.GPT_56_CHAT, "routing", given={"lasting": True})
def cache_key_changes(a, lasting=False):
    rules = a.rules()
    for start in a.times(10):
        own = a.uuid()
        for at, history in a.chat(start, 3):
            key = own if lasting else a.uuid()
            yield a.turn(at, rules, history, settings={"cache_key": "harbour" if a.fixed else key})
