"""Several faults on one route, where one hides another or neither fix pays alone."""

from dataclasses import replace

from tests.catalogue import targets as to
from tests.catalogue.author import opened_with
from tests.catalogue.prompts import Block, message, unmarked, user
from tests.catalogue.scenario import POLICY, scenario
from tests.catalogue.scenarios.history import dropped
from tests.catalogue.scenarios.slots import ISO, a_name


@scenario("stacked-clock-and-no-markers", to.CLAUDE, "timestamp", "no_breakpoint", given={"markers": False})
@scenario("stacked-clock-and-expiry", to.BEDROCK, "timestamp", "expired", given={"gap": 900, "lifetime": "long"})
def clock_and_another(a, markers=True, gap=40, lifetime="short"):
    rules = a.rules()
    for at in a.times(24, gap):
        now, question = f"Now: {ISO(a, at)}\n", a.text(60)
        faulty = a.ask(at, now + rules, [user(question)])
        fixed = a.ask(at, rules, [user(now + question)], lifetime=lifetime)
        yield fixed if a.fixed else faulty if markers else unmarked(faulty)


@scenario("stacked-name-and-clock", to.CLAUDE, "per_user_value", "timestamp")
@scenario("stacked-name-and-clock-openai", to.GPT_41, "per_user_value", "timestamp")
def two_slots(a):
    head, tail = a.rules(1500), a.rules(1500)
    for start in a.times(12):
        who = f"Customer: {a_name(a, start)}\n"
        for at, history in a.chat(start, 3):
            now = f"Now: {ISO(a, at)}\n"
            if a.fixed:
                yield a.turn(at, f"{head}\n{tail}", opened_with(who, history), after=now)
            else:
                yield a.turn(at, f"{who}{head}\n{now}{tail}", history)


@scenario("stacked-three-deep", to.CLAUDE, "tool_order", "random_id", "list_order", part="tools")
@scenario("stacked-three-deep-responses", to.GPT_5, "tool_order", "random_id", "list_order", part="tools")
def three_deep(a):
    tools, head, tail, ports = a.tools(8), a.rules(1500), a.rules(1500), sorted(a.words(5) for _ in range(10))
    for at in a.times():
        trace, question = f"Trace: {a.uuid()}\n", a.text(60)
        rules = "\n".join([head, *a.shuffled(ports), tail])
        system, question = (rules, trace + question) if a.fixed else (trace + rules, question)
        yield a.ask(at, system, [user(question)], a.shuffled(tools))


@scenario("stacked-id-and-window", to.CLAUDE, "random_id", "history_rewrite", tolerance=POLICY)
def id_hides_a_sliding_window(a):
    rules = a.rules(2000)
    for start in a.times(2):
        for turn, (at, history) in enumerate(a.chat(start, 26, answered=400)):
            trace, kept = f"Trace: {a.uuid()}\n", history[2 * dropped(a, turn, 8) :]
            yield a.turn(at, rules, kept, after=trace) if a.fixed else a.turn(at, trace + rules, kept)


@scenario("stacked-clock-and-evictions", to.CLAUDE, "timestamp", needs_usage=True, tolerance=None)
def the_provider_misses_too(a):
    head, tail = a.rules(2000), a.rules(2000)
    for at in a.times(40):
        now, question, evicted = f"Now: {ISO(a, at)}\n", a.text(60), a.random.random() < 0.2
        request = a.ask(at, tail if a.fixed else now + tail, [user(now + question if a.fixed else question)])
        system = message("system", Block(head, marker="short"), *request.system.blocks)
        yield replace(request, system=system, evicted=evicted)
