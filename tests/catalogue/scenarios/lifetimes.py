"""Faults 17 and 18: the lifetime does not suit the traffic, or writes are never read."""

from tests.catalogue import targets as to
from tests.catalogue.prompts import marked, message, user
from tests.catalogue.scenario import POLICY, scenario

MINUTE, HOUR = 60, 3600


@scenario("f17-slow-job-claude", to.CLAUDE, "expired", given={"gap": 15 * MINUTE})
@scenario("f17-slow-job-converse", to.BEDROCK, "expired", given={"gap": 25 * MINUTE})
@scenario("f17-slow-job-gpt-5.6", to.GPT_56, "expired", given={"gap": 80 * MINUTE})
@scenario("m4-one-hour-writes", to.CLAUDE, given={"gap": 15 * MINUTE, "lifetime": "long"})
@scenario("m4-one-hour-writes-converse", to.BEDROCK, given={"gap": 15 * MINUTE, "lifetime": "long"})
@scenario("m4-twelve-hour-writes", to.GPT_56, given={"gap": 80 * MINUTE, "lifetime": "long", "count": 45})
def slow_job(a, gap, lifetime="short", count=20):
    rules = a.rules(5000)
    for at in a.times(count, gap):
        yield a.ask(at, rules, [user(a.text(100))], lifetime="long" if a.fixed else lifetime)


@scenario("f17-in-memory-retention", to.GPT_41, "expired", tolerance=POLICY)
def retention_in_memory(a):
    rules = a.rules(5000)
    for number in range(20):
        settings = {"retention": "24h" if a.fixed else "in_memory"}
        yield a.ask(number * 18 * MINUTE + a.random.uniform(0, 120), rules, [user(a.text(100))], settings=settings)


@scenario("f17-people-pause", to.CLAUDE, "expired", tolerance=POLICY)
@scenario("f17-people-pause-vertex", to.VERTEX, "expired", tolerance=POLICY, given={"pause": (30, 12 * MINUTE)})
def people_pause(a, pause=(6 * MINUTE, 25 * MINUTE)):
    rules = a.rules(2000)
    for start in a.times(4, gap=40 * MINUTE):
        for at, history in a.chat(start, 12, answered=500, pause=pause):
            yield a.turn(at, rules, history, lifetime="long" if a.fixed else "short")


@scenario("f17-overpaid-claude", to.CLAUDE, "overpaid_lifetime")
@scenario("f17-overpaid-converse", to.BEDROCK, "overpaid_lifetime")
def an_hour_for_loops_that_never_pause(a):
    tools, rules = a.tools(3), a.rules(1300)
    for start in a.times(24, gap=180):
        for at, history in a.loop(start, 4, tools, returned=700):
            yield a.turn(at, rules, history, tools, lifetime="short" if a.fixed else "long")


@scenario("f17-long-for-the-rules-alone", to.CLAUDE, "expired", given={"used": "short"}, tolerance=POLICY)
@scenario("f17-short-for-the-history-alone", to.CLAUDE, "overpaid_lifetime", given={"used": "long"})
@scenario("m4-mixed-lifetimes", to.CLAUDE, given={"used": None})
def quick_runs_far_apart(a, used):
    tools, rules = a.tools(3), a.rules(4000)
    for start in a.times(12, gap=20 * MINUTE):
        for at, history in a.loop(start, 5, tools, returned=1000):
            best = a.raw(at, marked(message("system", rules), "long"), [*history[:-1], marked(history[-1])], tools)
            yield best if a.fixed or not used else a.turn(at, rules, history, tools, lifetime=used)


@scenario("f18-one-off-documents", to.CLAUDE, "unread_writes")
@scenario("f18-one-off-documents-gpt-5.6", to.GPT_56, "unread_writes")
@scenario("f18-documents-behind-cached-rules", to.BEDROCK, "unread_writes|misplaced_breakpoint", given={"shared": 1500})
def one_off_documents(a, shared=40):
    rules = a.text(shared)
    for at in a.times(20):
        document = [user(a.text(a.random.randint(2000, 5000)))]
        yield a.ask(at, rules, document) if a.fixed else a.turn(at, rules, document)


def untimed(record, random):
    return [{name: value for name, value in record.items() if not name.endswith("_ms")}]


@scenario("f18-fan-out-over-a-document", to.CLAUDE, "fan_out")
@scenario("f18-fan-out-without-latencies", to.VERTEX, "fan_out", logger=untimed, needs_usage=True)
@scenario("f18-fan-out-of-workers", to.BEDROCK, "fan_out", given={"gap": 3 * HOUR, "same": True})
def parallel_requests(a, gap=10 * MINUTE, same=False):
    rules = a.rules()
    for start in a.times(4, gap):
        document = a.text(3000)
        for worker in range(8):
            at, question = start + 0.05 * worker + (2 if a.fixed and worker else 0), a.text(40)
            if same:
                yield a.ask(at, rules, [user(question)])
            else:
                yield a.raw(at, "Answer from the document.", [user(*marked(user(document)).blocks, question)])
