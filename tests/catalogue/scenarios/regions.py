"""Faults 2 and 10: a region of changing text ahead of stable text or of the history."""

from dataclasses import replace

from tests.catalogue import targets as to
from tests.catalogue.author import opened_with
from tests.catalogue.prompts import message, user
from tests.catalogue.scenario import POLICY, scenario

DYNAMIC = "dynamic_content"


@scenario("f02-retrieval-claude", to.CLAUDE, DYNAMIC, near="<sources>\n")
@scenario("f02-retrieval-gemini", to.GEMINI, DYNAMIC, near="<sources>\n")
@scenario("f02-retrieval-japanese", to.GPT_5, DYNAMIC, near="<sources>\n", given={"language": "ja"})
@scenario("f02-retrieval-one-line", to.GPT_41, DYNAMIC, near="<sources> ", given={"joint": " "})
def retrieval_ahead_of_the_rules(a, language="en", joint="\n"):
    head, rules = a.text(100, language, joint) + joint, a.rules(language=language, joint=joint)
    for at in a.times():
        found = joint.join(["<sources>", a.text(a.random.randint(200, 1200), language, joint), "</sources>", ""])
        system, question = (head + rules, found) if a.fixed else (head + found + rules, "")
        yield a.ask(at, system, [user(question + a.text(40, language))])


@scenario("f02-memory-claude", to.CLAUDE, DYNAMIC, near="## Memory\n")
@scenario("f02-memory-deepseek", to.DEEPSEEK, DYNAMIC, near="## Memory\n")
@scenario("f02-memory-own-block", to.BEDROCK, DYNAMIC, near="## Memory\n", given={"apart": True})
def memory_ahead_of_the_history(a, apart=False):
    rules = a.rules(2000)
    for start in a.times(4):
        for at, history in a.chat(start, 10, answered=500):
            memory = f"## Memory\n{a.text(a.random.randint(40, 200))}"
            if a.fixed:
                yield a.turn(at, rules, history, after=memory)
            elif apart:  # the rules are cached, and the history behind them is not
                request = a.turn(at, rules, history)
                yield replace(request, system=message("system", *request.system.blocks, memory))
            else:
                yield a.turn(at, f"{rules}\n{memory}", history)


@scenario("f02-file-listing", to.CLAUDE, DYNAMIC, tolerance=POLICY)
@scenario("f02-file-listing-responses", to.GPT_5, DYNAMIC, tolerance=POLICY)
def listing_that_changes_now_and_then(a):
    tools, rules = a.tools(), a.rules(1500)
    for start in a.times(3):
        files = []
        for turn, (at, history) in enumerate(a.loop(start, 14, tools, returned=700)):
            if turn % 3 == 0:
                files += [f"src/{a.words(2).replace(' ', '/')}.py" for _ in range(3)]
            listing = "Files:\n" + "\n".join(sorted(files))
            system, after = (rules, listing) if a.fixed else (f"{rules}\n{listing}", "")
            yield a.turn(at, system, history, tools, after)


@scenario("f02-question-first", to.GPT_4O, DYNAMIC, near="Grade this answer:\n")
@scenario("f02-question-first-claude", to.CLAUDE, DYNAMIC, near="Grade this answer:\n", fair=("misplaced_breakpoint",))
def question_ahead_of_the_rubric(a):
    rubric = a.rules()
    for at in a.times():
        question = f"Grade this answer:\n{a.text(a.random.randint(100, 500))}\n"
        asked = user(*a.mark(user(rubric)).blocks, question) if a.fixed else a.mark(user(question + rubric))
        yield a.raw(at, [], [asked])


@scenario("f13-profile", to.CLAUDE, f"{DYNAMIC}|per_user_value", near="<profile>\n")
@scenario("f13-profile-openai", to.GPT_41, f"{DYNAMIC}|per_user_value", near="<profile>\n")
def profile_for_each_conversation(a):
    rules = a.rules()
    for start in a.times(12):
        profile = f"<profile>\n{a.text(a.random.randint(300, 700))}\n</profile>\n"
        for at, history in a.chat(start, 3):
            yield a.turn(at, rules, opened_with(profile, history)) if a.fixed else a.turn(at, profile + rules, history)


LIFTED = (DYNAMIC, "history_rewrite", "role_mismatch")


@scenario("f10-upstream-log", to.CLAUDE, "|".join(LIFTED), tolerance=POLICY)
@scenario("f10-upstream-log-converse", to.BEDROCK, "|".join(LIFTED), tolerance=POLICY)
@scenario("f10-client-log", to.CLAUDE_AS_CHAT, fair=LIFTED, needs_usage=True, given={"client": True})
def system_messages_lifted_by_a_gateway(a, client=False):
    rules = a.rules(2000)
    for start in a.times(4):
        notes = {}
        for turn, (at, history) in enumerate(a.chat(start, 12, answered=500)):
            if turn % 3 == 2:
                notes[len(history) - 1] = f"Reminder: {a.words(12)}."
            role, in_place = "user" if a.fixed else "system", []
            for index, said in enumerate(history):
                in_place += [message(role, notes[index]), said] if index in notes else [said]
            sent, lifted = a.turn(at, rules, in_place), a.turn(at, rules, history)
            lifted = replace(lifted, system=message("system", *lifted.system.blocks, *notes.values()))
            yield sent if a.fixed else replace(sent, upstream=lifted) if client else lifted
