"""Faults 6 to 9: earlier turns are not replayed as they were sent."""

import base64
import struct
from dataclasses import replace
from functools import partial
from itertools import chain

from tests.catalogue import targets as to
from tests.catalogue.prompts import Block, assistant, edited, user
from tests.catalogue.records import moment
from tests.catalogue.scenario import EXACT, POLICY, scenario


def rewrite(name, target, variety, tolerance=POLICY, **given):
    return scenario(name, target, "history_rewrite", variety=variety, part="history", tolerance=tolerance, given=given)


def dropped(a, turn, kept):
    """How many old turns go: all but `kept`, or once fixed a batch at a time, around the same mean."""
    stride = kept - 1
    return max(turn - kept + stride // 2, 0) // stride * stride if a.fixed else max(turn - kept, 0)


@rewrite("f06-note-claude", to.CLAUDE, "annotated", EXACT)
@rewrite("f06-note-block-converse", to.BEDROCK, "annotated", EXACT, form="block")
@rewrite("f06-note-gpt-5.6", to.GPT_56, "annotated", EXACT)
@rewrite("f06-wrapper-openai", to.GPT_41, "annotated", form="wrapped", asked=1200)
def note_on_the_newest_message(a, form="appended", asked=100):
    rules = a.rules(1500)
    for start in a.times(4):
        for at, history in a.chat(start, 9, asked, answered=400):
            note, said = f"<note>{a.random.randint(1, 9)} tasks are open</note>", history[-1].blocks[0].text
            forms = {"appended": user(f"{said}\n{note}"), "block": user(said, note), "wrapped": user(f"{note}\n{said}")}
            yield a.turn(at, rules, history, after=note) if a.fixed else a.turn(at, rules, [*history[:-1], forms[form]])


@rewrite("f06-lost-on-resume", to.CLAUDE, None)
def block_leaves_the_first_message(a):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(6):
        context = f"<context>{a.text(60)}</context>"
        for turn, (at, history) in enumerate(a.loop(start, 8, tools, returned=900)):
            first = user(context if a.fixed or turn < 6 else "", *history[0].blocks)
            yield a.turn(at, rules, [first, *history[1:]], tools)


@rewrite("f07-window-claude", to.CLAUDE, "slid")
@rewrite("f07-window-gemini", to.GEMINI, "slid", turns=24, answered=1500)
@rewrite("f07-wide-window-responses", to.GPT_5, "slid", kept=16, turns=46, answered=250)
@rewrite("f07-window-keeps-the-task", to.BEDROCK, "slid", pinned=1)
def sliding_window(a, kept=8, turns=30, answered=400, pinned=0):
    rules = a.rules(1300)
    for start in a.times(2):
        for turn, (at, history) in enumerate(a.chat(start, turns, answered=answered)):
            yield a.turn(at, rules, history[:pinned] + history[pinned + 2 * dropped(a, turn, kept) :])


def cleared(block):
    return replace(block, text="[old output cleared]") if block.kind == "result" else block


def cut_short(block):
    return replace(block, text=f"{block.text[:120]}... (truncated)") if block.kind == "result" else block


@rewrite("f08-cleared-claude", to.CLAUDE, "pruned", prune=cleared)
@rewrite("f08-cut-short-responses", to.GPT_5, "pruned", prune=cut_short)
def old_results_pruned(a, prune):
    tools, rules = a.tools(3), a.rules(1300)
    for start in a.times(2):
        for turn, (at, history) in enumerate(a.loop(start, 26, tools, returned=600)):
            edge = 1 + 2 * dropped(a, turn, 8)
            yield a.turn(at, rules, edited(history[:edge], prune) + history[edge:], tools)


def screenshot(a):
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII", 13, b"IHDR", 1000, 750)
    return Block(base64.b64encode(header + a.random.randbytes(1500)).decode(), "image")


@rewrite("f08-screenshots", to.CLAUDE, "pruned")
def old_screenshots_removed(a):
    rules = a.rules(1300)
    for start in a.times(2):
        images = []
        for turn, (at, history) in enumerate(a.chat(start, 24)):
            images.append(screenshot(a))
            gone, sent = dropped(a, turn, 6), list(history)
            for number, image in enumerate(images):
                sent[2 * number] = user("[image removed]" if number < gone else image, *history[2 * number].blocks)
            yield a.turn(at, rules, sent)


without_thinking = partial(edited, edit=lambda block: None if block.kind == "thinking" else block)


@rewrite("f09-thinking-claude", to.CLAUDE, "stripped", settings={"thinking": 2048})
@rewrite("f09-reasoning-deepseek", to.DEEPSEEK, "stripped", settings={})
def reasoning_kept_for_one_turn(a, settings):
    tools, rules = a.tools(3), a.rules(1500)
    for start in a.times(4):
        for at, history in a.loop(start, 9, tools, returned=1000, thought=80):
            sent = history if a.fixed else without_thinking(history[:-2]) + history[-2:]
            yield a.turn(at, rules, sent, tools, settings=settings)


@rewrite("f07-token-budget", to.GPT_41, "slid")
@rewrite("f07-token-budget-claude", to.CLAUDE, "slid")
def window_of_a_fixed_length(a, budget=24_000):
    """Tool results differ in length, so a request drops none, one or several of the oldest steps."""
    tools, rules = a.tools(3), a.rules(1300)
    for start in a.times(2):
        task, steps = user(a.text(100)), []
        for turn in range(34):
            if sum(len(result.blocks[0].text) for _, result in steps) > budget * (1.4 if a.fixed else 1):
                while sum(len(result.blocks[0].text) for _, result in steps) > budget * (0.65 if a.fixed else 1):
                    steps.pop(0)
            yield a.turn(start + 15 * turn, rules, [task, *chain(*steps)], tools)
            call = a.call(tools[0].name)
            steps.append((assistant(call), user(Block(a.text(a.random.randint(200, 900)), "result", id=call.id))))


@scenario("f06-relative-times", to.CLAUDE, "timestamp|history_rewrite", part="history", tolerance=POLICY)
def ages_worked_out_again(a):
    rules = a.rules(1500)
    for start in a.times(4):
        times = []
        for at, history in a.chat(start, 9, answered=400):
            times.append(at)
            sent = list(history)
            for number, said in enumerate(times):
                stamp = f"{moment(said):%H:%M:%S}" if a.fixed else f"{at - said:.0f} seconds ago"
                sent[2 * number] = user(f"[{stamp}] {history[2 * number].blocks[0].text}")
            yield a.turn(at, rules, sent)
