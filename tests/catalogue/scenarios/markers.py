"""Faults 11 and 12, and prefixes just short of the minimum: stable text that is not stored."""

from dataclasses import replace

from tests.catalogue import targets as to
from tests.catalogue.biller import tokenize
from tests.catalogue.prompts import assistant, marked, unmarked, user
from tests.catalogue.scenario import POLICY, scenario

MISPLACED = "misplaced_breakpoint"


def well_marked(a, turns):
    tools, rules = a.tools(3), a.rules(2500)
    for start in a.times(30 // turns):
        for at, history in a.loop(start, turns, tools):
            yield (a.ask if turns == 1 else a.turn)(at, rules, history, tools)


@scenario("f11-one-shot-haiku", to.HAIKU, "no_breakpoint", given={"turns": 1})
@scenario("f11-agent-claude", to.CLAUDE, "no_breakpoint", given={"turns": 10})
@scenario("f11-agent-converse", to.BEDROCK, "no_breakpoint", given={"turns": 5})
@scenario("f11-claude-as-chat", to.CLAUDE_AS_CHAT, "no_breakpoint", given={"turns": 5})
@scenario("f11-explicit-mode-gpt-5.6", to.GPT_56, "no_breakpoint", given={"turns": 1})
def no_markers(a, turns):
    for request in well_marked(a, turns):
        yield request if a.fixed else unmarked(request)


@scenario("f11-dropped-one-shot", to.CLAUDE_AS_CHAT, "marker_dropped", needs_usage=True, given={"turns": 1})
@scenario("f11-dropped-agent", to.BEDROCK_INVOKE, "marker_dropped", needs_usage=True, given={"turns": 6})
def markers_dropped_by_a_gateway(a, turns):
    for request in well_marked(a, turns):
        yield request if a.fixed else replace(request, upstream=unmarked(request))


@scenario("f12-too-early-claude", to.CLAUDE, MISPLACED)
@scenario("f12-too-early-gpt-5.6", to.GPT_56, MISPLACED)
@scenario("f12-first-messages-only", to.BEDROCK, MISPLACED, given={"first": 3})
def marker_stays_behind(a, first=0):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(3):
        for at, history in a.loop(start, 12, tools, returned=600):
            early = [*map(marked, history[:first]), *history[first:]]
            yield a.turn(at, rules, history, tools) if a.fixed else a.ask(at, rules, early, tools)


@scenario("f12-too-late-converse", to.BEDROCK, MISPLACED)
@scenario("f12-automatic-marker", to.CLAUDE, MISPLACED, given={"automatic": True})
def marker_after_the_question(a, automatic=False):
    rules = a.rules()
    for at in a.times():
        question = user(a.text(300))
        if a.fixed:
            yield a.ask(at, rules, [question])
        else:
            yield a.raw(
                at, rules, [question if automatic else marked(question)], settings={"automatic_marker": automatic}
            )


@scenario("f12-manual-and-question-in-one-block", to.CLAUDE, MISPLACED)
@scenario("f12-one-message-gpt-5.6", to.GPT_56_CHAT, f"{MISPLACED}|no_breakpoint")
def shared_text_ends_inside_a_block(a):
    manual = a.rules()
    for at in a.times():
        question = f"\nQuestion: {a.text(80)}"
        if a.fixed:
            yield a.ask(at, [], [user(*marked(user(manual)).blocks, question)])
        else:
            yield a.turn(at, [], [user(manual + question)])


@scenario("f12-examples-unmarked", to.CLAUDE, MISPLACED)
def examples_behind_the_marker(a):
    rules, examples = a.rules(1300), [speaker(a.text(300)) for _ in range(5) for speaker in (user, assistant)]
    for at in a.times():
        yield a.ask(at, rules, [*examples[:-1], marked(examples[-1]) if a.fixed else examples[-1], user(a.text(60))])


@scenario("f12-tools-only", to.CLAUDE, MISPLACED)
def only_the_tools_are_marked(a):
    (*tools, last), rules = a.tools(), a.rules()
    for at in a.times():
        yield (a.ask if a.fixed else a.raw)(at, rules, [user(a.text(60))], [*tools, replace(last, marker="short")])


@scenario("f12-no-marker-between-conversations", to.CLAUDE, MISPLACED)
def only_the_history_is_marked(a):
    rules = a.rules(4000)
    for start in a.times(12):
        for at, history in a.chat(start, 3):
            yield a.turn(at, rules, history) if a.fixed else a.raw(at, rules, [*history[:-1], marked(history[-1])])


@scenario("f12-too-far", to.CLAUDE, MISPLACED, tolerance=POLICY)
@scenario("f12-too-far-converse", to.BEDROCK, MISPLACED, tolerance=POLICY)
def turns_wider_than_the_lookback(a):
    rules = a.rules(1500)
    for start in a.times(4):
        history = [user(a.text(100))]
        for turn in range(7):
            spare = [*history[:-3], *map(marked, history[-3:-2]), *history[-2:]]
            yield a.turn(start + 20 * turn, rules, spare if a.fixed else history)
            history += [assistant(a.text(60)), user(*(a.text(40) for _ in range(24)))]


@scenario("minimum-haiku", to.HAIKU, "below_minimum", tolerance=POLICY, needs_usage=True)
@scenario("minimum-openai", to.GPT_5, "below_minimum", tolerance=POLICY, needs_usage=True)
def just_below_the_minimum(a):
    tokens = tokenize(a.text(2 * a.target.minimum))
    rules = "".join(tokens[: round(a.target.minimum * (1.02 if a.fixed else 0.88))])
    for at in a.times(40):
        yield a.ask(at, rules, [user(a.text(40))])
