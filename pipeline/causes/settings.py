"""Requests whose text only grows, but that change a setting, the model or the cache that they reach."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from pipeline.analysis.arrays import Ints, distinct, numbered
from pipeline.analysis.contexts import Contexts
from pipeline.analysis.traffic import Traffic
from pipeline.causes.counters import explained
from pipeline.causes.fix import Fix, Scene, changed_once
from pipeline.result import Cause

_ROUTING_FIELDS = ("provider", "deployment", "cache_key")
_FORCED_ON_EVERY_RUN = ("tool_choice",)  # set by code, so even one change in each conversation is a habit


def differences(contexts: Contexts, a: int, b: int) -> list[str]:
    """The fields and settings whose change between two contexts loses some of the cache."""
    first, second = contexts.all[a], contexts.all[b]
    names = dict.fromkeys(["model", *_ROUTING_FIELDS, *dict(first.settings), *dict(second.settings)])
    changed = [name for name in names if first.value(name) != second.value(name)]
    numbers = np.array([a, *(contexts.number(first.with_value_of(second, name)) for name in changed)])
    own, *others = contexts.of(numbers, "salts")[:, -1]
    return [name for name, salt in zip(changed, others, strict=True) if salt != own]


def cause_of(name: str) -> Cause:
    return "routing" if name in _ROUTING_FIELDS else "setting_change"


def find_context_changes(scene: Scene) -> Iterator[Fix]:
    traffic, conversations, contexts = scene.traffic, scene.conversations, scene.traffic.contexts
    context, salt = traffic.calls.context, traffic.rule("salts")[:, -1]
    if (salt == salt[0]).all():
        return
    if len({contexts.all[number].cache_key for number in distinct(context).tolist()}) > 1:
        everyone = np.zeros(len(traffic), np.int64)
        yield Fix("routing", partial(_held, scene, "cache_key", everyone), "cache_key", "prompt_cache_key")

    children = np.flatnonzero(scene.switched)
    pairs, firsts = numbered(context[children] << 32 | context[conversations.parent[children]])
    names = [differences(contexts, context[c], context[conversations.parent[c]]) for c in children[firsts].tolist()]
    for name, _ in Counter(
        name for pair in pairs.tolist() for name in names[pair] if name != "cache_key"
    ).most_common():
        changes = np.bincount(conversations.root[children[np.array([name in found for found in names])[pairs]]])
        # One deliberate switch in a conversation is a price; flipping is a fault.
        faulty = np.flatnonzero(changes >= (1 if name in _ROUTING_FIELDS + _FORCED_ON_EVERY_RUN else 2))
        values = np.array([hash(contexts.all[number].value(name)) for number in context.tolist()])
        if not len(faulty) or changed_once(values, traffic.calls.seconds):
            continue
        model = np.where(np.isin(conversations.root, faulty), conversations.root, np.arange(len(traffic)))
        rewrite = partial(_held, scene, name, model)
        if cause_of(name) == "routing":
            through_openrouter = contexts.all[context[0]].provider == "openrouter"
            yield Fix("routing", rewrite, "openrouter" if through_openrouter else None, subject=name)
        else:
            title = f"`{name}` keeps changing within conversations, and each change loses the cache."
            fix = f"Hold `{name}` at one value for the whole conversation."
            yield Fix("setting_change", rewrite, path=name, subject=name, title=title, fix=fix)


def _held(scene: Scene, name: str, model: Ints) -> Traffic:
    """Each request takes one value from its `model`. Its prices stay: only the cache's part is counted."""
    traffic, contexts, context = scene.traffic, scene.traffic.contexts, scene.traffic.calls.context
    pairs, firsts = numbered(context << 32 | context[model])
    held = [
        contexts.number(contexts.all[context[at]].with_value_of(contexts.all[context[model[at]]], name))
        for at in firsts.tolist()
    ]
    fixed = traffic.with_calls(context=np.array(held)[pairs])
    # A switch back to an earlier value should hit; where the bill shows that it did not, the switch is to blame.
    salt = fixed.rule("salts")[:, -1]
    return explained(fixed, scene.switched & (salt == salt[scene.conversations.parent]))
