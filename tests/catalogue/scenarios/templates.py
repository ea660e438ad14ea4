"""Faults 1 to 3 and 13 where the template is hard to learn: rare, optional, many or look-alike slots."""

import json

from tests.catalogue import targets as to
from tests.catalogue.author import opened_with
from tests.catalogue.prompts import assistant, marked, message, user
from tests.catalogue.records import moment
from tests.catalogue.scenario import POLICY, scenario
from tests.catalogue.scenarios.slots import ISO, a_name

DYNAMIC = "dynamic_content"


def one_off(a, at, head, slot, tail, **more):
    """A question behind a system prompt that holds `slot`, which the fix moves to the question."""
    system, question = (head + tail, slot) if a.fixed else (head + slot + tail, "")
    return a.ask(at, system, [user(question + a.text(60))], **more)


@scenario("f01-hourly-clock", to.CLAUDE, "timestamp", near="Hour: ", given={"spelling": "%Y-%m-%d %H:00"})
@scenario("f01-ten-minute-clock", to.GPT_5, "timestamp", near="Hour: ", given={"spelling": "%H:%M", "step": 600})
def clock_that_seldom_changes(a, spelling, step=3600):
    rules = a.rules(1500)
    for start in a.times(4, gap=1.5 * step):
        for at, history in a.chat(start, 32, 20, 150, pause=(step / 20, step / 13)):
            slot = f"Hour: {moment(at // step * step):{spelling}}\n"
            yield a.turn(at, rules, history, after=slot) if a.fixed else a.turn(at, slot + rules, history)


@scenario("f01-one-short-conversation", to.CLAUDE, "timestamp", near="Now: ")
def little_evidence(a):
    rules = a.rules(8000)
    for at, history in a.chat(0, 8):
        slot = f"Now: {ISO(a, at)}\n"
        yield a.turn(at, rules, history, after=slot) if a.fixed else a.turn(at, slot + rules, history)


@scenario("f01-optional-slot", to.CLAUDE, "random_id", near="Retry token ")
@scenario("f01-optional-slot-openai", to.GPT_41, "random_id", near="Retry token ")
def slot_in_some_requests(a):
    head, tail = a.text(200) + "\n", a.rules()
    for at in a.times(50, gap=20):
        slot = f"Retry token {a.hex(24)}\n"
        yield one_off(a, at, head, slot if a.random.random() < 0.25 else "", tail)


@scenario("f01-added-by-a-release", to.CLAUDE, "random_id", near="trace-id: ")
def slot_with_many_values_after_a_release(a):
    rules = a.rules(1500)
    for number, start in enumerate(a.times(40)):
        for at, history in a.chat(start, 4, 20, 60):
            slot = f"trace-id: tr_{a.hex(16)}\n" * (number >= 10)
            yield a.turn(at, rules, history, after=slot) if a.fixed else a.turn(at, slot + rules, history)


@scenario("f01-ten-templates", to.CLAUDE, "timestamp")
@scenario("f01-ten-templates-responses", to.GPT_5, "timestamp")
def every_template_has_the_clock(a):
    templates = [(a.text(30 * number) + "\n", a.rules(2000)) for number in range(10)]
    for number, at in enumerate(a.times(80, gap=15)):
        head, tail = templates[number % 10]
        yield one_off(a, at, head, f"Now: {ISO(a, at)}\n", tail)


@scenario("f01-two-providers-on-a-route", to.CLAUDE, "timestamp")
def route_spread_over_providers(a):
    rules = a.rules()
    for number, at in enumerate(a.times(40)):
        yield one_off(a, at, "", f"Now: {ISO(a, at)}\n", rules, target=(to.CLAUDE, to.BEDROCK)[number % 2])


@scenario("f01-clock-in-five-places", to.GPT_41, "timestamp", near="Refreshed ")
@scenario("f01-clock-in-five-places-claude", to.CLAUDE, "timestamp", near="Refreshed ")
def clock_in_every_section(a):
    sections = [a.text(800) for _ in range(5)]
    for at in a.times():
        now, question = f"Refreshed {ISO(a, at)}\n", a.text(60)
        system = "\n".join(section if a.fixed else now + section for section in sections)
        yield a.ask(at, system, [user(now + question if a.fixed else question)])


@scenario("f01-beside-a-fixed-date", to.GPT_41, "random_id", near="ref ")
def only_the_id_changes(a):
    rules = a.rules()
    for at in a.times():
        yield one_off(a, at, "Policy of 2026-03-01T09:00:00Z, ", f"ref {a.hex(12)}", f". {rules}")


@scenario("stacked-one-line-of-slots", to.CLAUDE, "timestamp|per_user_value|random_id|dynamic_content")
def name_id_and_clock_side_by_side(a):
    rules = a.rules()
    for start in a.times(10):
        who = f"user={a_name(a, start)} session={a.uuid()} "
        for at, history in a.chat(start, 4):
            now = f"time={ISO(a, at)}\n"
            if a.fixed:
                yield a.turn(at, rules, opened_with(who, history), after=now)
            else:
                yield a.turn(at, who + now + rules, history)


@scenario("f02-json-rows", to.CLAUDE, DYNAMIC, near="Open orders:\n")
@scenario("f02-json-rows-openai", to.GPT_41, DYNAMIC, near="Open orders:\n")
def rows_that_look_alike(a):
    rules = a.rules(4000)
    for at in a.times():
        rows = [
            {"order": a.random.randrange(10**5), "port": a.words(1), "state": a.random.choice(["held", "cleared"])}
            for _ in range(a.random.randint(3, 15))
        ]
        yield one_off(a, at, "", f"Open orders:\n{json.dumps(rows, indent=2)}\n", rules)


@scenario("f02-passages-from-a-small-index", to.CLAUDE, DYNAMIC, near="Context:\n")
@scenario("f02-passages-from-a-small-index-openai", to.GPT_5, DYNAMIC, near="Context:\n", tolerance=POLICY)
def passages_that_recur(a):
    passages, rules = [a.text(200) for _ in range(15)], a.rules()
    for at in a.times():
        yield one_off(a, at, "", "Context:\n" + "\n---\n".join(a.random.sample(passages, 4)) + "\n\n", rules)


@scenario("f02-region-longer-than-the-rules", to.CLAUDE, DYNAMIC, near="Document:\n")
@scenario("f02-region-longer-than-the-rules-openai", to.GPT_5, DYNAMIC, near="Document:\n")
def long_document_first(a):
    rules = a.rules(2500)
    for at in a.times(20):
        yield one_off(a, at, "", f"Document:\n{a.text(a.random.randint(4000, 9000))}\n", rules)


@scenario("f02-own-message-before-the-rules", to.GPT_41, DYNAMIC, part="history")
@scenario("f02-own-message-before-the-rules-claude", to.CLAUDE, DYNAMIC, part="history")
def rules_in_a_later_message(a):
    role, rules = a.text(40), a.rules()
    for at in a.times():
        ticket, shared = user(a.text(a.random.randint(100, 400))), a.mark(user(rules))
        yield a.raw(at, role, [shared, ticket] if a.fixed else [ticket, shared])


@scenario("f03-sections", to.GPT_41, "list_order", given={"form": "text"})
@scenario("f03-system-blocks", to.CLAUDE, "list_order", given={"form": "blocks"})
@scenario("f03-examples", to.CLAUDE, "list_order", given={"form": "messages"})
def shuffled_sections(a, form):
    sections = [(f"## {a.words(2)}", a.text(400)) for _ in range(8)]
    for at in a.times():
        ordered, question = a.shuffled(sections), user(a.text(60))
        texts = ["\n".join(section) for section in ordered]
        if form == "messages":
            *examples, last = (turn for title, body in ordered for turn in (user(title), assistant(body)))
            yield a.raw(at, "Answer as in the examples.", [*examples, marked(last), question])
        else:
            yield a.ask(at, message("system", *texts) if form == "blocks" else "\n\n".join(texts), [question])


@scenario("f13-long-conversations", to.CLAUDE, "per_user_value", near="Account ")
def account_number_in_long_conversations(a):
    rules = a.rules(8000)
    for start in a.times(7):
        who = f"Account {a.random.randrange(10**7, 10**8)}\n"
        for at, history in a.chat(start, 12, 30, 60):
            yield a.turn(at, rules, opened_with(who, history)) if a.fixed else a.turn(at, who + rules, history)


@scenario("h01-each-user-has-a-document", to.CLAUDE)
@scenario("h01-each-user-has-a-document-openai", to.GPT_41)
def nothing_shared_follows_the_document(a):
    role = a.text(60)
    for start in a.times(8):
        system = f"{role}\n<contract>\n{a.text(3000)}\n</contract>\nAnswer from the contract alone."
        yield from (a.turn(at, system, history) for at, history in a.chat(start, 4))


@scenario("h07-clock-on-an-expired-entry", to.GEMINI)
def cold_anyway(a):
    rules = a.rules(1500)
    for at in a.times(10, gap=4 * 3600):
        yield a.ask(at, f"Now: {ISO(a, at)}\n{rules}", [user(a.text(60))])
