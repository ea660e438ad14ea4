"""The files of a warming plan: the request bodies, the schedule and a crontab."""

import json
import math
import shlex
from pathlib import Path

import msgspec

from pipeline.desk.warm_plan import Plan
from pipeline.desk.warm_schedule import SCHEDULE_FILE
from pipeline.desk.warm_send import can_send, most_usd

CRONTAB_FILE = "crontab"
BODY_FILES = "[0-9a-f]" * 12 + ".json"

_HEADROOM = 1.5


def plan_files(plan: Plan, out: Path, program: str) -> dict[str, bytes]:
    """By name, in the order to write them: a schedule never names a body that is not there yet."""
    files = {
        f"{name}.json": json.dumps(body, indent=2, ensure_ascii=False).encode() for name, body in plan.bodies.items()
    }
    calls = plan.schedule.calls
    cap = sum(
        _HEADROOM * (call.usd_per_day or 0) + most_usd(call.rates, files[f"{call.id}.json"], call.tokens)
        for call in calls
        if call.rates and can_send(call)
    )
    lines = ["# Times are UTC. Give cron the provider's API key in its environment.", "CRON_TZ=UTC"]
    for call in calls:
        arguments = (
            "--send",
            "--out",
            str(out.resolve()),
            "--only",
            call.id,
            "--max-usd",
            f"{math.ceil(cap * 100) / 100}",
        )
        command = shlex.join((program, "warm", *arguments)).replace("%", r"\%")
        if call.needs_long_lifetime:
            lines.append(f"# {call.id} pays only once the application's markers on it ask for the long lifetime.")
        lines.append(
            f"{call.cron} {command}" if can_send(call) else f"# {call.cron} send {call.id}.json with your own client"
        )
    files[SCHEDULE_FILE] = msgspec.json.format(msgspec.json.encode(plan.schedule)) + b"\n"
    files[CRONTAB_FILE] = "\n".join([*lines, ""]).encode()
    return files
