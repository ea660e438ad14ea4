"""Bills scenarios, writes their logs and has the product diagnose a whole batch in one run."""

import json
from dataclasses import dataclass
from random import Random

from tests.catalogue.author import Author
from tests.catalogue.biller import Biller
from tests.catalogue.product import report_on
from tests.catalogue.records import record_of
from tests.catalogue.scenario import Scenario

MODES = ("billed", "unbilled", "fixed")  # faulty traffic with and without usage, and the fixed traffic


@dataclass
class Trial:
    """One scenario's requests and their bills, faulty and fixed."""

    scenario: Scenario
    faulty: list
    fixed: list

    @classmethod
    def of(cls, scenario, seed):
        return cls(scenario, *(_billed(scenario, seed, fixed) for fixed in (False, True)))

    def calls(self, mode):
        return self.fixed if mode == "fixed" else self.faulty


def applies(scenario, mode):
    return {"billed": True, "unbilled": not scenario.needs_usage, "fixed": bool(scenario.causes)}[mode]


def diagnose(trials, mode, folder):
    """Each scenario's groups in the product's report, by name. Its log is kept as `folder`/logs/NAME.jsonl."""
    logs, groups = folder.resolve() / "logs", {}
    logs.mkdir(parents=True)
    for trial in trials:
        name, random = trial.scenario.name, Random(0)
        if applies(trial.scenario, mode):
            groups[name] = []
            with (logs / f"{name}.jsonl").open("w", encoding="utf-8") as log:
                for number, (request, bill) in enumerate(trial.calls(mode)):
                    record = record_of(request, None if mode == "unbilled" else bill, name, f"{name}-{number}")
                    log.writelines(json.dumps(row) + "\n" for row in trial.scenario.logger(record, random))
    for group in report_on(logs, folder)["groups"] if groups else []:
        groups.setdefault(group["agent"], []).append(group)
    return groups


def _billed(scenario, seed, fixed):
    biller, author = Biller(), Author(f"{seed} {scenario.name}", scenario.target, fixed)
    calls = [(request, biller.bill(request)) for request in sorted(scenario.traffic(author), key=lambda r: r.at)]
    return [(request, bill) for request, bill in calls if request.logged]
