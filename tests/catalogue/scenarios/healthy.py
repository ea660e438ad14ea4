"""Traffic that looks faulty and is not. The misses of h07 are the provider's own, so none gets a fix."""

from dataclasses import replace

from tests.catalogue import targets as to
from tests.catalogue.prompts import Block, assistant, edited, user
from tests.catalogue.scenario import scenario
from tests.catalogue.scenarios.slots import ISO

HOUR = 3600


@scenario("h01-agent-claude", to.CLAUDE)
@scenario("h01-agent-gpt-5.6", to.GPT_56)
@scenario("h01-wide-tool-turns", to.CLAUDE, given={"parallel": 14, "returned": 40})
def agent_runs(a, parallel=1, returned=400):
    tools, rules = a.tools(), a.rules(2000)
    for start in a.times(5):
        for at, history in a.loop(start, a.random.randint(4, 9), tools, returned, parallel):
            yield a.turn(at, rules, history, tools)


@scenario("h01-new-documents", to.CLAUDE)
@scenario("h01-new-documents-openai", to.GPT_41)
def mostly_new_content(a):
    rules = a.rules(1300)
    for at in a.times(20):
        yield a.ask(at, rules, [user(a.text(a.random.randint(2000, 6000)))])


@scenario("h01-parallel-on-a-warm-prefix", to.CLAUDE)
def parallel_but_warm(a):
    """A call with no output warms the cache for each burst."""
    rules = a.rules()
    for start in a.times(6, gap=2 * HOUR):
        yield a.ask(start, rules, [user("Warm up.")], settings={"max_tokens": 0})
        yield from (a.ask(start + 5 + worker / 20, rules, [user(a.text(40))]) for worker in range(6))


@scenario("h02-clock-after-the-marker", to.CLAUDE)
@scenario("h02-clock-at-the-end-openai", to.GPT_41)
def clock_at_the_tail(a):
    rules = a.rules(2000)
    for start in a.times(5):
        for at, history in a.chat(start, 6):
            yield a.turn(at, rules, history, after=f"Now: {ISO(a, at)}")


@scenario("h02-clock-in-tool-results", to.BEDROCK)
def clock_in_new_results(a):
    tools, rules, stamps = a.tools(3), a.rules(2000), {}
    for start in a.times(5):
        for at, history in a.loop(start, 6, tools):

            def stamped(block, at=at):
                if block.kind != "result":
                    return block
                return replace(block, text=f"{stamps.setdefault(block.id, ISO(a, at))} {block.text}")

            yield a.turn(at, rules, edited(history, stamped), tools)


@scenario("h03-short-claude", to.CLAUDE, given={"tokens": 40})
@scenario("h03-short-for-haiku", to.HAIKU, given={"tokens": 250})
@scenario("h03-short-openai", to.GPT_4O, given={"tokens": 300})
def too_short_to_cache(a, tokens):
    rules = a.text(tokens)
    for at in a.times():
        yield a.ask(at, f"Now: {ISO(a, at)}\n{rules}", [user(a.text(40))])


@scenario("h04-compaction", to.CLAUDE, given={"summarised": True})
@scenario("h04-large-trim", to.GPT_41, given={"summarised": False})
def rare_compaction(a, summarised):
    rules = a.rules(1500)
    for start in a.times(3):
        summaries = [user(f"Summary: {a.text(200)}") for _ in range(3)]
        for turn, (at, history) in enumerate(a.chat(start, 26, answered=300)):
            cuts = max(turn - 2, 0) // 10
            kept = history[20 * cuts :]
            yield a.turn(at, rules, [summaries[cuts], *kept[1:]] if cuts and summarised else kept)


@scenario("h05-deploy", to.CLAUDE, given={"change": "text"})
@scenario("h05-deploy-adds-a-tool", to.GPT_41, given={"change": "tools"})
@scenario("h05-midnight", to.BEDROCK, given={"change": "date"})
def one_change_everywhere(a, change):
    """Every live conversation misses once."""
    tools, rules, notice, midnight = a.tools(4), a.rules(2000), a.text(40), 10 * HOUR
    for start in a.times(14, gap=15):
        for at, history in a.loop(midnight - 150 + start, 6, tools[:3]):
            late = at >= midnight
            heads = {"text": notice if late else "", "date": f"Today is {ISO(a, at)[:10]}.\n", "tools": ""}
            yield a.turn(at, heads[change] + rules, history, tools if late and change == "tools" else tools[:3])


@scenario("h05-chosen-model-switch", to.CLAUDE)
def two_users_switch_model(a):
    rules = a.rules(2000)
    for number, start in enumerate(a.times(8)):
        for turn, (at, history) in enumerate(a.chat(start, 6)):
            yield a.turn(at, rules, history, target=to.CLAUDE_45 if number in (2, 5) and turn >= 3 else to.CLAUDE)


@scenario("h05-edited-message", to.CLAUDE)
@scenario("h05-edited-message-responses", to.GPT_5)
def users_edit_a_message(a):
    rules = a.rules(2000)
    for start in a.times(6):
        turns = list(a.chat(start, 6))
        yield from (a.turn(at, rules, history) for at, history in turns)
        for at, branch in a.chat(turns[-1][0] + 30, 3):
            yield a.turn(at, rules, turns[-1][1][:8] + branch)


@scenario("h06-sub-agents", to.CLAUDE)
@scenario("h06-sub-agents-openai", to.GPT_41)
def sub_agents_share_a_session(a):
    tools, lead, helper = a.tools(8), a.rules(2000), a.rules(1500)
    for start in a.times(5):
        labels = {"session": a.uuid()}
        for turn, (at, history) in enumerate(a.loop(start, 6, tools)):
            yield a.turn(at, lead, history, tools, labels=labels)
            if turn == 0:
                yield a.raw(at + 2, "Write a title for this task.", history, labels=labels)
        for at, history in a.loop(start + 12, 5, tools[:3]):
            yield a.turn(at, helper, history, tools[:3], labels=labels)


@scenario("h06-same-opening", to.CLAUDE)
@scenario("h06-same-opening-gemini", to.GEMINI)
def conversations_open_alike(a):
    rules, greeting = a.rules(1500), assistant(a.text(40))
    for start in a.times(8):
        yield a.turn(start, rules, [user("Hello")])
        for at, history in a.chat(start + 12, 4):
            yield a.turn(at, rules, [user("Hello"), greeting, *history])


@scenario("h06-warm-variants", to.CLAUDE)
@scenario("h06-warm-variants-deepseek", to.DEEPSEEK)
def experiment_with_two_arms(a):
    rules = a.rules()
    for number, at in enumerate(a.times(60, gap=20)):
        yield a.ask(at, f"Tone: {('formal', 'friendly')[number % 2]}\n{rules}", [user(a.text(200))])


@scenario("h06-routes-keep-each-other-warm", to.CLAUDE)
def routes_share_a_prefix(a):
    rules = a.rules()
    for number, at in enumerate(a.times(48, gap=150)):
        yield a.ask(
            at, rules, [user(a.text(60))], labels={"route": ("/book", "/track", "/quote", "/claim")[number % 4]}
        )


@scenario("h06-deferred-tools", to.CLAUDE)
def deferred_tools_come_and_go(a):
    tools, rules = a.tools(8), a.rules(2000)
    for start in a.times(5):
        for turn, (at, history) in enumerate(a.loop(start, 6, tools[:3])):
            yield a.turn(at, rules, history, tools[:3] + [replace(tool, deferred=True) for tool in tools[3:][:turn]])


@scenario("h07-evictions-claude", to.CLAUDE, needs_usage=True)
@scenario("h07-best-effort-gemini", to.GEMINI, needs_usage=True, tolerance=None)
@scenario("h07-best-effort-openai", to.GPT_41, needs_usage=True, tolerance=None)
def the_provider_misses(a):
    rules = a.rules(2000)
    for start in a.times(6, gap=100):
        for at, history in a.chat(start, 7):
            yield a.turn(at, rules, history, evicted=a.random.random() < 0.25 and not a.fixed)


@scenario("h07-rare-long-pause", to.CLAUDE)
def a_longer_lifetime_would_cost_more(a):
    tools, rules = a.tools(3), a.rules(1300)
    for number, start in enumerate(a.times(24, gap=180)):
        for turn, (at, history) in enumerate(a.loop(start, 5, tools, returned=700)):
            yield a.turn(at + (600 if number % 4 == 0 and turn >= 2 else 0), rules, history, tools)


@scenario("h07-sampled-log", to.CLAUDE, needs_usage=True)
@scenario("h07-sampled-log-converse", to.BEDROCK, needs_usage=True)
def one_request_in_twelve_is_logged(a):
    rules = a.rules()
    for number, at in enumerate(a.times(300, gap=60)):
        yield a.ask(at, rules, [user(a.text(40))], logged=number % 12 == 5)


@scenario("h07-server-drops-thinking", to.CLAUDE_45, tolerance=None, fair=("misplaced_breakpoint",))
def the_server_drops_thinking(a):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(4):
        earlier = []
        for task in range(3):
            for at, history in a.loop(start + 90 * task, 3, tools, thought=150):
                yield a.turn(at, rules, earlier + history, tools, settings={"thinking": 2048})
            earlier += [*history, assistant(Block(a.text(60), "thinking"), a.text(60))]


def another_envelope(record, random):
    """Changes only what the model never sees."""

    def mixed(fields):
        return dict(random.sample(list(fields.items()), len(fields)))

    def respelt(turn):
        content = turn.get("content")
        if isinstance(content, str) and turn["role"] != "tool" and random.random() < 0.5:
            turn = turn | {"content": [mixed({"type": "text", "text": content})]}
        return mixed(turn)

    body = record["request"]
    extras = {"max_tokens": random.randint(500, 900), "stream": random.random() < 0.5, "temperature": random.random()}
    extras["metadata"] = {"user_id": f"{random.getrandbits(48):x}"}
    return [record | {"request": mixed(body | extras | {"messages": [*map(respelt, body["messages"])]})}]


scenario("h08-envelope-claude", to.CLAUDE, logger=another_envelope)(agent_runs)
scenario("h08-envelope-openai", to.GPT_41, logger=another_envelope)(agent_runs)
