"""How well the replay agrees with what providers really billed."""

import json
from collections import Counter, defaultdict
from dataclasses import replace

from tests.benchmarks.bench import table

COUNTS = ("requests", "matched", "billed_more", "billed_less")


def agreement(bench):
    """The replay against real bills"""
    providers = defaultdict(Counter)
    for log in sorted(bench.shared.glob("data/billed/*.jsonl*")):
        replace(bench, repeats=1).run(log)
        for found in json.loads((bench.work / "out" / "report.json").read_bytes())["agreement"]:
            providers[found["provider"]].update({name: found[name] for name in COUNTS})
    row = table("Provider", "Requests", "Agrees", "Bill read more", "Bill read less")
    ranked = sorted(providers.items(), key=lambda item: -item[1]["requests"])
    for provider, counts in [*ranked, ("All", sum(providers.values(), Counter()))]:
        row(provider, f"{counts['requests']:,}", *(f"{counts[name] / counts['requests']:.1%}" for name in COUNTS[1:]))
