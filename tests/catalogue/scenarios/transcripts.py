"""Conversations that are not plain lists of turns: flattened, summarised, held by the provider or partly logged."""

from hashlib import sha256

from tests.catalogue import targets as to
from tests.catalogue.prompts import assistant, user
from tests.catalogue.scenario import POLICY, scenario
from tests.catalogue.scenarios.history import dropped
from tests.catalogue.scenarios.slots import ISO


@scenario("h02-scratchpad-openai", to.GPT_41)
@scenario("h02-scratchpad-deepseek", to.DEEPSEEK)
@scenario("f12-scratchpad-claude", to.CLAUDE, "misplaced_breakpoint", tolerance=POLICY, fair=("unread_writes",))
def scratchpad_in_one_message(a):
    """Each step is added to the same text, so a marker at its end is never at an earlier end."""
    rules = a.rules(1500)
    for start in a.times(4):
        steps = [f"Task: {a.text(80)}"]
        for turn in range(9):
            blocks = steps if a.fixed and a.target.has_markers else ["".join(steps)]
            yield a.turn(start + 15 * turn, rules, [user(*blocks)])
            steps.append(f"\nThought: {a.text(40)}\nObservation: {a.text(500)}")


@scenario("f06-sources-not-kept", to.CLAUDE, "history_rewrite", variety="annotated", part="history")
def retrieved_text_on_the_newest_message(a):
    rules = a.rules(1500)
    for start in a.times(4):
        for at, history in a.chat(start, 9, answered=400):
            sources = f"<sources>\n{a.text(1200)}\n</sources>\n"
            grounded = [*history[:-1], user(sources + history[-1].blocks[0].text)]
            yield a.turn(at, rules, history, after=sources) if a.fixed else a.turn(at, rules, grounded)


@scenario("f12-marker-on-a-passing-message", to.CLAUDE, "misplaced_breakpoint|history_rewrite")
@scenario("f12-marker-on-a-passing-message-gpt-5.6", to.GPT_56, "misplaced_breakpoint|history_rewrite|no_breakpoint")
def marker_on_a_message_that_is_not_kept(a):
    rules = a.rules(1500)
    for start in a.times(4):
        for at, history in a.chat(start, 9, answered=400):
            reminder = "Reminder: stay within the harbour rules."
            yield (
                a.turn(at, rules, history, after=reminder) if a.fixed else a.turn(at, rules, [*history, user(reminder)])
            )


@scenario("f07-rolling-summary", to.CLAUDE, "history_rewrite|dynamic_content", tolerance=POLICY)
@scenario("f07-rolling-summary-responses", to.GPT_5, "history_rewrite|dynamic_content", tolerance=POLICY)
def compaction_on_every_turn(a):
    rules = a.rules(1300)
    for start in a.times(2):
        summaries = [user(f"Earlier: {a.text(120)}") for _ in range(30)]
        for turn, (at, history) in enumerate(a.chat(start, 30, answered=400)):
            gone = dropped(a, turn, 8)
            yield a.turn(at, rules, [summaries[gone]] * bool(gone) + history[2 * gone :])


def held_by_the_provider(record, random):
    """Only the newest message is sent, with the id of the response before it."""

    def name(items):
        return f"resp_{sha256(repr(items).encode()).hexdigest()[:32]}"

    body, reply = record["request"], record.pop("reply")
    items, said = body["input"], [{"type": "output_text", "text": reply}]
    record["response"] |= {"id": name(items), "output": [{"type": "message", "role": "assistant", "content": said}]}
    if len(items) > 1:
        body |= {"previous_response_id": name(items[:-2]), "input": items[-1:]}
    return [record]


@scenario("h01-previous-response", to.GPT_5, logger=held_by_the_provider)
@scenario("f01-previous-response", to.GPT_5, "timestamp", near="Now: ", logger=held_by_the_provider, given={"clock": 1})
def chained_responses(a, clock=0):
    rules = a.rules(1500)
    for start in a.times(4):
        history = []
        for turn in range(8):
            at, reply = start + 23 * turn, a.text(500)
            now = f"Now: {ISO(a, at)}\n" * clock
            history.append(user(a.text(60) + (now if a.fixed else "")))
            yield a.turn(at, rules if a.fixed else now + rules, history, labels={"reply": reply})
            history.append(assistant(reply))


@scenario("h07-sampled-agent-runs", to.CLAUDE, needs_usage=True)
@scenario("h07-sampled-agent-runs-openai", to.GPT_41, needs_usage=True)
def one_turn_in_eight_is_logged(a):
    """Logged turns lie further apart than the lookback, and than the short lifetime."""
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(6, gap=200):
        for turn, (_, history) in enumerate(a.loop(start, 34, tools, returned=150)):
            yield a.turn(start + 45 * turn, rules, history, tools, logged=turn % 8 == 1)


@scenario("h01-log-starts-midway", to.CLAUDE, needs_usage=True)
def warm_at_the_start(a):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(8, gap=10):
        yield from (a.turn(at, rules, history, tools, logged=at > 110) for at, history in a.loop(start, 10, tools))
