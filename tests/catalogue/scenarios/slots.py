"""Faults 1 and 13: a short value ahead of shared text, in every place and spelling."""

import json
from dataclasses import replace

from tests.catalogue import targets as to
from tests.catalogue.author import opened_with
from tests.catalogue.biller import ATTRIBUTION
from tests.catalogue.prompts import assistant, user
from tests.catalogue.records import moment
from tests.catalogue.scenario import EXACT, POLICY, scenario

GIVEN_NAMES = ("Ada", "Bruno", "Chiyo", "Dmitri", "Eshe", "Farid", "Greta", "Hamish", "Inés", "Jun", "Kofi", "Lotte")
FAMILY_NAMES = ("Okafor", "Lindqvist", "Tanaka", "Moreau", "Silva", "Novak", "Haddad", "Byrne", "Rao", "Weiß")


# A place draws its shared text once, and gives (system, tools, opening messages) for any slot.
def on_top(a, language="en"):
    rules = a.rules(language=language)
    return lambda slot: (slot + rules, [], [])


def in_german(a):
    return on_top(a, "de")


def in_japanese(a):
    return on_top(a, "ja")


def midway(a):
    head, tail = a.rules(1500), a.rules(2500)
    return lambda slot: (f"{head}\n{slot}{tail}", [], [])


def in_one_long_line(a):
    head, tail = a.rules(300, joint=" "), a.rules(joint=" ")
    return lambda slot: (f"{head} {slot.replace(chr(10), ' ')}{tail}", [], [])


def in_its_own_block(a):
    head, tail = a.rules(200), a.rules()
    return lambda slot: ([head, slot, tail], [], [])


def behind_tools(a):
    tools, rules = a.tools(), a.rules(2000)
    return lambda slot: (slot + rules, tools, [])


def ending_the_system_prompt(a):
    tools, rules = a.tools(3), a.rules(1500)
    return lambda slot: (f"{rules}\n{slot}", tools, [])


def in_a_tool_description(a):
    (first, second, *rest), rules = a.tools(), a.rules(2000)
    return lambda slot: (rules, [first, replace(second, description=slot + second.description), *rest], [])


def in_a_tool_schema(a):
    (first, *rest), rules = a.tools(), a.rules(2000)

    def head(slot):
        schema = json.loads(first.text)
        schema["properties"]["since"]["description"] += f" {slot}"
        return rules, [replace(first, text=json.dumps(schema)), *rest], []

    return head


def in_the_first_user_message(a):
    role, brief, agreed = a.text(40), a.rules(), a.text(20)
    return lambda slot: (role, [], [user(slot + brief), a.mark(assistant(agreed))])


def after_examples(a):
    role, brief, agreed = a.text(40), a.rules(2500), a.text(20)
    examples = [speaker(a.rules(150)) for _ in range(4) for speaker in (user, assistant)]
    return lambda slot: (role, [], [*examples, user(slot + brief), a.mark(assistant(agreed))])


def clock(spelling):
    return lambda a, at: moment(at).strftime(spelling)


def epoch_milliseconds(a, at):
    return str(int(moment(at).timestamp() * 1000))


def a_uuid(a, at):
    return a.uuid()


def a_nonce(a, at):
    return "".join(a.random.choices("ABCDEFGHJKMNPQRSTVWXYZabcdefghijkmnpqrstuvwxyz23456789", k=22))


def a_counter(a, at):
    return str(4100 + int(at))


def a_name(a, at):
    return f"{a.random.choice(GIVEN_NAMES)} {a.random.choice(FAMILY_NAMES)}"


def an_address(a, at):
    return f"{a_name(a, at).replace(' ', '.').lower()}@example.com"


def a_sandbox(a, at):
    return f"/srv/box-{a.random.randrange(10, 999)}/work"


def with_a_slot(a, label, value, place, turns, lasting):
    """The value is new on each request or, if `lasting`, in each conversation."""
    head = place(a)
    for start in a.times(max(30 // turns, 12 if lasting else 3)):
        own = f"{label}{value(a, start)}\n"
        for at, history in a.conversation(start, turns, head("")[1]):
            slot = own if lasting else f"{label}{value(a, at)}\n"
            system, tools, opening = head("" if a.fixed else slot)
            if a.fixed and (lasting or turns == 1):
                history = opened_with(slot, history)
            if turns == 1:
                yield a.ask(at, system, opening + history, tools)
            else:
                yield a.turn(at, system, opening + history, tools, after=slot if a.fixed and not lasting else "")


ISO = clock("%Y-%m-%dT%H:%M:%S.%fZ")
EACH_REQUEST = [
    ("clock-claude", to.CLAUDE, "timestamp", "Now: ", ISO, on_top, 1),
    ("clock-long-agent-run", to.CLAUDE, "timestamp", "Now: ", ISO, ending_the_system_prompt, 20),
    ("clock-chat-openai", to.GPT_41, "timestamp", "Time: ", clock("%a, %d %b %Y %H:%M:%S GMT"), midway, 6),
    ("clock-german", to.AZURE, "timestamp", "Heute ist der ", clock("%d. Januar %Y, %H.%M.%S Uhr"), in_german, 1),
    ("clock-japanese", to.VERTEX, "timestamp", "現在時刻は", clock("%Y年%m月%d日 %H時%M分%S秒"), in_japanese, 3),
    ("clock-french", to.GPT_5, "timestamp", "Nous sommes le ", clock("samedi %d janvier %Y à %Hh%M"), on_top, 1),
    ("clock-russian", to.GPT_41, "timestamp", "Сейчас ", clock("%d января %Y, %H ч %M мин %S сек"), on_top, 1),
    ("clock-spanish", to.CLAUDE, "timestamp", "Hoy es ", clock("%d de enero de %Y a las %H:%M"), midway, 1),
    ("clock-epoch", to.DEEPSEEK, "timestamp", "generated_at=", epoch_milliseconds, midway, 1),
    ("clock-time-alone", to.GEMINI, "timestamp", "Local time is ", clock("%I:%M:%S %p"), on_top, 1),
    ("clock-by-the-minute", to.CLAUDE_55, "timestamp", "It is ", clock("%m/%d/%y %H:%M"), behind_tools, 8),
    ("clock-in-long-line", to.GPT_4O, "timestamp", "As of ", clock("%d/%m/%Y %H:%M:%S"), in_one_long_line, 1),
    ("clock-in-tool", to.CLAUDE, "timestamp", "Data as of ", ISO, in_a_tool_description, 4),
    ("clock-in-tool-openai", to.GPT_41, "timestamp", "Data as of ", ISO, in_a_tool_description, 1),
    ("clock-own-block", to.BEDROCK, "timestamp", "Now: ", clock("%Y%m%d-%H%M%S"), in_its_own_block, 3),
    ("clock-after-examples", to.GPT_41, "timestamp", "Sent ", clock("%B %d, %Y at %H:%M:%S"), after_examples, 1),
    ("clock-first-message-chat", to.CLAUDE, "timestamp", "Now: ", ISO, in_the_first_user_message, 6),
    ("clock-in-schema", to.BEDROCK, "timestamp", "defaults to ", ISO, in_a_tool_schema, 1),
    ("clock-gpt-5.6", to.GPT_56, "timestamp", "Now: ", ISO, on_top, 5),
    ("clock-unpriced", to.UNPRICED_CLAUDE, "timestamp", "Now: ", ISO, on_top, 1),
    ("clock-self-hosted", to.VLLM, "timestamp", "Now: ", ISO, on_top, 3),
    ("uuid-first-message", to.CLAUDE, "random_id", "Trace ", a_uuid, in_the_first_user_message, 1),
    ("uuid-after-examples", to.HAIKU, "random_id", "Job: ", a_uuid, after_examples, 1),
    ("uuid-gpt-5.6-chat", to.GPT_56_CHAT, "random_id", "Job: ", a_uuid, midway, 1),
    ("uuid-claude-as-chat", to.CLAUDE_AS_CHAT, "random_id", "Job: ", a_uuid, behind_tools, 5),
    ("nonce-in-long-line", to.BEDROCK, "random_id", "Canary: ", a_nonce, in_one_long_line, 1),
    ("nonce-in-tool-responses", to.GPT_5, "random_id", "Handle: ", a_nonce, in_a_tool_description, 4),
    ("counter-in-agent-run", to.CLAUDE, "random_id", "Budget used: ", a_counter, ending_the_system_prompt, 10),
    ("counter", to.GPT_41, "random_id", "Request number ", a_counter, on_top, 1),
]
EACH_CONVERSATION = [
    ("name-claude", to.CLAUDE, "per_user_value", "You are speaking with ", a_name, on_top, 3),
    ("name-german", to.GPT_41, "per_user_value", "Du sprichst mit ", a_name, in_german, 2),
    ("name-in-long-line", to.GEMINI, "per_user_value", "The caller is ", a_name, in_one_long_line, 2),
    ("address-own-block", to.BEDROCK, "per_user_value", "Signed in: ", an_address, in_its_own_block, 2),
    ("address-first-message", to.GPT_5, "per_user_value", "From: ", an_address, in_the_first_user_message, 2),
    ("sandbox-in-tool", to.CLAUDE, "per_user_value", "Runs in ", a_sandbox, in_a_tool_description, 4),
    ("sandbox-ends-system", to.CLAUDE, "per_user_value", "Directory: ", a_sandbox, ending_the_system_prompt, 3),
    ("session-uuid", to.GPT_56, "per_user_value", "Session ", a_uuid, midway, 3),
    ("start-time", to.DEEPSEEK, "timestamp|per_user_value", "Started ", ISO, on_top, 3),
]
for kind, table in (("f01", EACH_REQUEST), ("f13", EACH_CONVERSATION)):
    for name, target, cause, label, value, place, turns in table:
        given = {"label": label, "value": value, "place": place, "turns": turns, "lasting": kind == "f13"}
        # Nothing says what a self-hosted cache hit is worth.
        tolerance = None if target is to.VLLM else EXACT
        scenario(f"{kind}-{name}", target, cause, near=label, tolerance=tolerance, given=given)(with_a_slot)


@scenario("f01-one-of-three-templates", to.CLAUDE, "timestamp", near="Clock: ")
@scenario("f01-one-of-three-templates-openai", to.GPT_41, "timestamp", near="Clock: ")
def one_of_three_templates(a):
    templates = [a.rules(2500) for _ in range(3)]
    for number, at in enumerate(a.times(45, gap=20)):
        slot = f"Clock: {ISO(a, at)}\n" if number % 3 == 1 else ""
        rules, question = templates[number % 3], a.text(60)
        yield a.ask(at, rules, [user(slot + question)]) if a.fixed else a.ask(at, slot + rules, [user(question)])


@scenario("f01-begins-with-a-release", to.GPT_41, "random_id", near="Span: ")
def begins_with_a_release(a):
    rules = a.rules()
    for number, at in enumerate(a.times(40)):
        slot, question = f"Span: {a.hex(16)}\n" if number >= 25 else "", a.text(60)
        system, question = (rules, slot + question) if a.fixed else (slot + rules, question)
        yield a.ask(at, system, [user(question)], labels={"release": "2.0" if slot else "1.9"})


@scenario("f01-one-route-of-two-sharing-a-prefix", to.CLAUDE, "timestamp", near="Now: ", route="/rare")
def one_route_of_two(a):
    """Once fixed, the rare route reads what the busy one keeps warm, so it needs no longer lifetime."""
    rules = a.rules()
    for number, at in enumerate(a.times(66, gap=80)):
        slot, question = f"Now: {ISO(a, at)}\n" if number % 6 == 5 else "", a.text(60)
        system, question = (rules, slot + question) if a.fixed else (slot + rules, question)
        yield a.ask(at, system, [user(question)], labels={"route": "/rare" if slot else "/busy"})


@scenario("f13-recurring-tenants", to.CLAUDE, "per_user_value", near="Tenant: ", tolerance=POLICY, fair=("expired",))
def recurring_tenants(a):
    rules, tenants = a.rules(), [f"{family} Shipping" for family in FAMILY_NAMES]
    for at in a.times(50, gap=60):
        slot, question = f"Tenant: {a.random.choice(tenants)}\n", a.text(60)
        yield a.ask(at, rules, [user(slot + question)]) if a.fixed else a.ask(at, slot + rules, [user(question)])


@scenario("f01-attribution-block-on-bedrock", to.BEDROCK_INVOKE, "random_id", near="cch=")
@scenario("h09-attribution-block", to.CLAUDE, given={"removable": False})
def attribution_block(a, removable=True):
    tools, rules = a.tools(), a.rules(2000)
    for start in a.times(5):
        for at, history in a.loop(start, 6, tools):
            block = f"{ATTRIBUTION} cc_version=2.1.90; cc_entrypoint=cli; cch={a.hex(5)};"
            yield a.turn(at, ["" if a.fixed and removable else block, rules], history, tools)
