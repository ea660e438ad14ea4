"""Small logs whose bills are worked out here by hand: Claude Sonnet 4.6 at $3, $3.75 to write and $0.30 to read."""

import json
from datetime import datetime, timedelta
from pathlib import Path

SYSTEM_TOKENS, QUESTION_TOKENS = 4_000, 10
LOSS_A_MISS_USD = SYSTEM_TOKENS * (3.75 - 0.30) / 1e6
RULES = " ".join(f"Rule {number}: refunds of class {number * 7} need a receipt." for number in range(360))


def calls(agent, count=20, *, leaking, start="2027-01-03T10:00:00Z"):
    """One a minute. A leaking agent has the time at the top of its system prompt, so each call writes it afresh."""
    records = []
    for number in range(count):
        time = (datetime.fromisoformat(start) + timedelta(minutes=number)).isoformat()
        system = f"You are the {agent} agent. {f'Now: {time}' if leaking else ''}\n{RULES}"
        read = 0 if leaking or number == 0 else SYSTEM_TOKENS
        usage = {
            "input_tokens": QUESTION_TOKENS,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": SYSTEM_TOKENS - read,
            "output_tokens": 50,
        }
        request = {
            "model": "claude-sonnet-4-6",
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "messages": [{"role": "user", "content": f"Where is my parcel, number {number * 7919}?"}],
        }
        labels = {"timestamp": time, "provider": "anthropic", "agent": agent, "route": "/chat"}
        records.append(labels | {"request": request, "response": {"id": f"msg_{agent}_{time}", "usage": usage}})
    return records


def night(day="2027-01-03"):
    start = f"{day}T10:00:00Z"
    return calls("support", leaking=True, start=start) + calls("billing", leaking=False, start=start)


def as_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def write_log(path, records):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(as_lines(records))
    return path


def report(out="out"):
    return json.loads(Path(out, "report.json").read_text("utf-8"))


def causes(out="out"):
    return {group["agent"]: [finding["cause"] for finding in group["findings"]] for group in report(out)["groups"]}
