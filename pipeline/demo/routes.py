"""A day of the insurer's traffic, route by route. Each knows its own fault, so its bill is plain arithmetic."""

from collections.abc import Iterator
from uuid import UUID

from pipeline.demo import company
from pipeline.demo.calls import Bill, Day, Json, Route, marked, said

LIFETIME_SECONDS = 300
DEPLOY_SECOND = 9.25 * 3600
AUTOMATIC_STEP = 128
MARK_THE_END = {"cache_control": {"type": "ephemeral"}}


def support_chat(day: Day) -> Iterator[Json]:
    """Healthy, until the last day's deploy puts a clock near the top of the system prompt."""
    route = Route("support", "/chat", "anthropic", "claude-sonnet-4-6")
    tools = company.tools()
    for second, gap in day.arrivals(480):
        deployed = day.is_last and second > DEPLOY_SECOND
        messages: list[Json] = []
        history = last_total = 0
        for _ in range(day.random.randint(2, 4)):
            clock = f"The time is {day.time(second):%Y-%m-%dT%H:%M:%SZ}.\n" if deployed else ""
            system = company.system_prompt("support", "handbook", clock=clock)
            prefix = route.tokens(tools, "tool") + route.tokens(system)
            question, answer = company.question(day.random), company.answer(day.random)
            messages = [*messages, said("user", question)]
            total = prefix + history + route.tokens(question)
            read = 0 if deployed else last_total or (prefix if gap < LIFETIME_SECONDS else 0)
            request = {"tools": tools, "system": marked(system), "messages": messages} | MARK_THE_END
            yield route.record(
                day, second, request, Bill(total, read, total - read), "4.18.0" if deployed else "4.17.2"
            )
            messages = [*messages, said("assistant", answer)]
            history, last_total = total - prefix + route.tokens(answer), total
            second += day.random.uniform(20, 90)


def claims_agent(day: Day) -> Iterator[Json]:
    """Two faults, one behind the other: tools that come out of a set, and a trace id in the system prompt."""
    route = Route("claims", "/assess", "anthropic", "claude-opus-4-6")
    tools = company.tools()
    for second, _ in day.arrivals(90, opens=10, closes=15):
        opening = f"Assess this claim. {company.question(day.random)}"
        messages, history = [said("user", opening)], route.tokens(opening)
        for tool in day.random.sample(tools, day.random.randint(3, 6)):
            trace = str(UUID(int=day.random.getrandbits(128), version=4))
            system = company.system_prompt("claims", "manual", trace=trace)
            total = route.tokens(tools, "tool") + route.tokens(system) + history
            request = {"tools": day.random.sample(tools, len(tools)), "system": marked(system), "messages": messages}
            yield route.record(day, second, request | MARK_THE_END, Bill(total, 0, total))
            call_id = f"toolu_{day.random.getrandbits(64):016x}"
            arguments = {"reference": opening[-10:-1], "reason": "To assess the claim."}
            use = {"type": "tool_use", "id": call_id, "name": tool["name"], "input": arguments}
            found = {"type": "tool_result", "tool_use_id": call_id, "content": company.records(day.random, 8)}
            messages = [*messages, said("assistant", [use]), said("user", [found])]
            history += route.tokens([use, found], "tool_result")
            second += day.random.uniform(8, 25)


def underwriting(day: Day) -> Iterator[Json]:
    """Retrieved records sit ahead of the long, stable rules."""
    route = Route("underwriting", "/quote", "openai", "gpt-5.4")
    for second, _ in day.arrivals(1100):
        system = company.system_prompt("underwriting", "rules", records=company.records(day.random, 6))
        question = f"Price quote Q-{day.random.randrange(10**6):06}."
        request = {"messages": [said("system", system), said("user", question)]}
        yield route.record(day, second, request, Bill(route.tokens(system) + route.tokens(question)))


def document_extraction(day: Day) -> Iterator[Json]:
    """It had no cache point until the last day."""
    route = Route("documents", "/extract", "bedrock", "us.anthropic.claude-sonnet-4-6")
    text = company.system_prompt("documents", "manual", 36)
    system: list[Json] = [{"text": text}, *([{"cachePoint": {"type": "default"}}] if day.is_last else [])]
    prefix = route.tokens(text)
    cached = prefix if day.is_last else 0
    for second, gap in day.arrivals(700, opens=6, closes=20):
        page = company.records(day.random, 10)
        read = cached if gap < LIFETIME_SECONDS else 0
        request = {
            "system": system,
            "messages": [said("user", [{"text": page}])],
            "inferenceConfig": {"maxTokens": 800},
        }
        yield route.record(day, second, request, Bill(prefix + route.tokens(page), read, cached - read))


def broker_assistant(day: Day) -> Iterator[Json]:
    """Brokers read for longer than the cache lives before they ask again."""
    route = Route("brokers", "/portfolio", "anthropic", "claude-opus-4-6")
    system = company.system_prompt("brokers")
    for second, _ in day.arrivals(24, opens=8, closes=17):
        schedule = company.records(day.random, day.random.randrange(500, 900))
        messages, total, read = [said("user", schedule)], route.tokens(system) + route.tokens(schedule), 0
        for _ in range(day.random.randint(5, 9)):
            request = {"system": system, "messages": messages} | MARK_THE_END
            yield route.record(day, second, request, Bill(total, read, total - read))
            answer, question = company.records(day.random, 5), company.question(day.random)
            messages = [*messages, said("assistant", answer), said("user", question)]
            pause = day.random.uniform(60, 200) if day.random.random() < 0.25 else day.random.uniform(400, 1500)
            read = total if pause < LIFETIME_SECONDS else 0
            total += route.tokens(answer) + route.tokens(question)
            second += pause


def fraud_screen(day: Day) -> Iterator[Json]:
    """A stable prompt on a best-effort cache that misses far more often than it should."""
    route = Route("fraud", "/screen", "gemini", "gemini-3.1-pro-preview")
    system = company.system_prompt("fraud", "manual")
    prefix = route.tokens(system)
    for second, gap in day.arrivals(600):
        claim = company.records(day.random, 4)
        hit = gap < LIFETIME_SECONDS and day.random.random() < 0.3
        request = {
            "systemInstruction": {"parts": [{"text": system}]},
            "contents": [{"role": "user", "parts": [{"text": claim}]}],
        }
        yield route.record(day, second, request, Bill(prefix + route.tokens(claim), prefix if hit else 0))


def help_centre(day: Day) -> Iterator[Json]:
    """Healthy, on an automatic cache."""
    route = Route("support", "/help-centre", "openai", "gpt-5.4")
    system = company.system_prompt("help", "handbook", 24)
    prefix = route.tokens(system)
    for second, gap in day.arrivals(900):
        question = company.question(day.random)
        read = prefix - prefix % AUTOMATIC_STEP if gap < LIFETIME_SECONDS else 0
        request = {"messages": [said("system", system), said("user", question)]}
        yield route.record(day, second, request, Bill(prefix + route.tokens(question), read))


def email_triage(day: Day) -> Iterator[Json]:
    """Healthy, with a marker where the shared text ends."""
    route = Route("triage", "/inbox", "anthropic", "claude-haiku-4-5")
    system = company.system_prompt("triage", "handbook", 36)
    prefix = route.tokens(system)
    for second, gap in day.arrivals(500):
        email = company.question(day.random)
        read = prefix if gap < LIFETIME_SECONDS else 0
        request = {"system": marked(system), "messages": [said("user", email)]}
        yield route.record(day, second, request, Bill(prefix + route.tokens(email), read, prefix - read))


def call_summaries(day: Day) -> Iterator[Json]:
    """Dear, and never a hit, but no leak: the prompts share next to nothing."""
    route = Route("calls", "/summarise", "anthropic", "claude-opus-5")
    system = company.system_prompt("calls")
    exchanges = [f"Caller: {company.question(day.random)}\nAgent: {company.answer(day.random)}" for _ in range(400)]
    for second, _ in day.arrivals(1000, opens=8, closes=20):
        lines = day.random.sample(exchanges, day.random.randrange(80, 240))
        transcript = "\n".join([f"Call {day.random.randrange(10**8):08}", *lines])
        request = {"system": system, "messages": [said("user", transcript)]}
        yield route.record(day, second, request, Bill(route.tokens(system) + route.tokens(transcript)))


ROUTES = (
    support_chat,
    claims_agent,
    underwriting,
    document_extraction,
    broker_assistant,
    fraud_screen,
    help_centre,
    email_triage,
    call_summaries,
)
