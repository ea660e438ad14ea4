"""What each cause means and how it is fixed, in the words that every command uses."""

from typing import NamedTuple

from pipeline.result import Cause


class Advice(NamedTuple):
    title: str
    fix: str
    risk: str | None = None


AUTHORITY_RISK = "Text moved from the system prompt into a user turn carries less authority: move data, not rules."
_TO_THE_END = "after the last message and any cache marker, and do not keep it in the history"
_TO_THE_QUESTION = "at the end, in the user message and after any cache marker"
_GROWS = "Prompts get longer on average; the saving allows for that."

_ADVICE: dict[Cause | tuple[Cause, str], Advice] = {
    "timestamp": Advice(
        "A timestamp changes ahead of text that could be cached.",
        f"Move the timestamp {_TO_THE_END}. If the date is enough, send only that.",
    ),
    ("timestamp", "one_shot"): Advice(
        "A timestamp changes ahead of text that could be cached.",
        f"Put the timestamp {_TO_THE_QUESTION}. If the date is enough, send only that.",
    ),
    ("timestamp", "conversation"): Advice(
        "Each conversation's start time sits ahead of text that all of them share.",
        "Move the timestamp into the first user message, after the shared text.",
    ),
    "random_id": Advice(
        "An id that is new on each request sits ahead of text that could be cached.",
        f"Take the id out of the prompt and send it as metadata. If the model needs it, put it {_TO_THE_END}.",
    ),
    ("random_id", "one_shot"): Advice(
        "An id that is new on each request sits ahead of text that could be cached.",
        f"Take the id out of the prompt and send it as metadata. If the model needs it, put it {_TO_THE_QUESTION}.",
    ),
    "per_user_value": Advice(
        "A value that belongs to one user or conversation sits ahead of text that all of them share.",
        "Move the value into the first user message, after the shared text.",
    ),
    "dynamic_content": Advice(
        "Changing text sits ahead of text that stays the same.",
        f"Put the stable text first. Move the changing text {_TO_THE_END}.",
    ),
    ("dynamic_content", "one_shot"): Advice(
        "Changing text sits ahead of text that stays the same.",
        f"Put the stable text first, and the changing text {_TO_THE_QUESTION}.",
    ),
    ("dynamic_content", "conversation"): Advice(
        "Text that differs between conversations sits ahead of text that all of them share.",
        "Put the shared text first, and move the changing text after it, into the first user message.",
    ),
    ("dynamic_content", "hoisted"): Advice(
        "System messages sent in mid-conversation end up at the top of the prompt, ahead of the history.",
        "Leave each such message where it occurs, as a user turn if a gateway or the model would lift it.",
        AUTHORITY_RISK,
    ),
    "tool_order": Advice(
        "The same tools are sent in changing order.", "Sort the tools by name as the last step before sending."
    ),
    "list_order": Advice(
        "The same items are written into the prompt in changing order.", "Sort the items before joining them."
    ),
    "tool_set": Advice(
        "The tools change from one request to the next, which loses everything after them.",
        "Declare every tool, unchanged, on every request, and refuse the calls that are not allowed when they come. "
        "Or use the provider's deferred tool loading.",
        "The model sees tools that it may not use yet.",
    ),
    "key_order": Advice(
        "The same JSON is serialised in changing ways.",
        "Serialise it one way on every path, with sorted keys: `json.dumps(value, sort_keys=True)`.",
    ),
    ("key_order", "history"): Advice(
        "Earlier tool calls or results come back serialised differently, or with new ids.",
        "Store each tool call and result as the text that was first sent, ids included, and replay that text.",
    ),
    "whitespace": Advice(
        "Only white space differs between requests.",
        "Build the text one way, or normalise its line endings and spaces before the first send.",
    ),
    "role_mismatch": Advice(
        "The same text is sent under different roles.", "Send it under one role on every code path."
    ),
    "history_rewrite": Advice(
        "Earlier turns are not sent again as they were.", "Only append to the history; never edit what was sent."
    ),
    ("history_rewrite", "slid"): Advice(
        "The history window slides on nearly every turn, so the kept turns are never read from the cache.",
        "Trim in batches: let the history grow to about 1.4 times today's limit, then cut it to about 0.6 times.",
        "Just after a cut the model sees less history than today.",
    ),
    ("history_rewrite", "pruned"): Advice(
        "Old tool results or images are edited in place on turn after turn.",
        "Prune in rare, large batches: leave old results alone until carrying them has cost as much as one rewrite.",
        _GROWS,
    ),
    ("history_rewrite", "annotated"): Advice(
        "Text added to the newest message is gone or changed in the next request's history.",
        "Send the temporary text as its own last message, after any cache marker. Or save exactly what was sent.",
    ),
    ("history_rewrite", "resumed"): Advice(
        "Text leaves or joins the first message in mid-conversation, as happens when one is resumed.",
        "Save the messages exactly as they were sent, injected text included, and resume from those.",
    ),
    ("history_rewrite", "stripped"): Advice(
        "Earlier reasoning is dropped from the history after it was sent.",
        "Send reasoning blocks back unchanged, on every turn.",
        _GROWS,
    ),
    "no_breakpoint": Advice(
        "The prompts repeat, but carry no cache marker, so nothing is cached.",
        "Put a cache marker at the end of the shared text.",
    ),
    "misplaced_breakpoint": Advice(
        "The cache markers are not where the repeated text ends.",
        "Put a cache marker at the end of the shared text, and none after text that is never sent again.",
    ),
    ("misplaced_breakpoint", "split"): Advice(
        "Shared and changing text are in one block, so no marker can sit between them.",
        "Split the block where the changing text starts, and put the cache marker on the shared half.",
    ),
    ("misplaced_breakpoint", "growing"): Advice(
        "Each step is added to one text block, so the block that was cached is never sent again.",
        "Send each step as a block of its own, and put the cache marker on the newest.",
    ),
    ("misplaced_breakpoint", "too_far"): Advice(
        "After a turn with many tool calls, the marker is too far from the previous one to find it.",
        "Keep a second marker where the previous request ended.",
    ),
    "marker_dropped": Advice(
        "The logged requests have cache markers, but the bill shows nothing written or read.",
        "Something between this log and the provider removes the markers. Capture one outgoing body, "
        "then make the gateway or SDK pass them on; flattening content blocks to a string is the usual cause.",
    ),
    "setting_change": Advice(
        "A setting keeps changing between requests that share a prompt, and each change loses the cache.",
        "Hold it at one value for the whole conversation.",
        "Answers can change with the setting.",
    ),
    "side_call": Advice(
        "A side call sends a whole conversation again under another prefix.",
        "Send the conversation's own tools, system prompt and messages, and add the instruction as a last message.",
    ),
    "routing": Advice(
        "Requests of one conversation go to different deployments, which share no cache.",
        "Pin each conversation to one deployment or upstream.",
        "Load is spread less evenly.",
    ),
    ("routing", "openrouter"): Advice(
        "OpenRouter sends one conversation to different upstreams, which share no cache.",
        'Pin the upstream: `"provider": {"order": ["‹upstream›"], "allow_fallbacks": false}`.',
        "Requests fail, rather than move, while that upstream is down.",
    ),
    ("routing", "cache_key"): Advice(
        "Requests that share a prompt carry different `prompt_cache_key` values, so they share no cache.",
        "Send one stable `prompt_cache_key` for all requests that share this prompt.",
        "Above about 15 requests a minute on one key, some may reach a cold machine.",
    ),
    "expired": Advice(
        "The cache expires between requests, and the same text is written again.",
        "Ask for the longer cache lifetime.",
        "Long-lived writes cost more; the saving allows for that.",
    ),
    "overpaid_lifetime": Advice(
        "Writes pay for the long cache lifetime, but requests come well within the short one.",
        "Use the default cache lifetime.",
    ),
    "unread_writes": Advice(
        "These prompts pay extra to be written to the cache, and are not read again.",
        "Remove the cache markers from text that is sent only once.",
    ),
    "fan_out": Advice(
        "Parallel requests start before the first has filled the cache, so each pays in full.",
        "Send one request, wait for its first token, then send the rest.",
        "Each batch starts later by one time to first token.",
    ),
    "below_minimum": Advice(
        "The shared text is just too short for this model to cache.",
        "Lengthen it past the model's minimum with something useful, such as examples.",
        "A longer prompt can change the answers.",
    ),
}


def advice_for(cause: Cause, variety: str | None = None) -> Advice:
    return _ADVICE.get((cause, variety or "")) or _ADVICE[cause]


def fix_for(cause: Cause) -> str:
    return _ADVICE[cause].fix
