"""What is wrong with the product's diagnosis of one scenario, in plain words."""

import re

from tests.catalogue.bodies import HISTORY_PATH, TOOLS_PATH, body_of

NOISE = 0.02  # share of the cost that findings on sound traffic may claim
UNEXPLAINED = 0.05  # share of the cost that may be wrongly called unexplained
STRAY = 0.10  # share of the leak that causes which were not planted may claim
SLOT_CHARACTERS = 40  # a slot's first characters may be the same in every request


def complaints(trial, mode, groups):
    """An empty list means that the diagnosis is right."""
    if not groups:
        return ["not in the report"]
    scenario = trial.scenario
    findings = [finding | {"route": group["route"]} for group in groups for finding in group["findings"]]
    if mode == "fixed":
        planted = {name for cause in scenario.causes for name in cause.split("|")}
        return [f"still finds {finding['cause']}" for finding in findings if finding["cause"] in planted]
    exact = mode == "billed" and scenario.counted
    if miscounted := list(_counts(trial, groups, exact)):
        return miscounted
    return [*_amounts(trial, groups, findings, exact), *_causes(trial, findings)]


def cost(calls):
    """In US dollars, or without a known price in tokens at the full input price."""
    return sum(bill.weight(r.target) * (r.target.input_price / 1e6 if r.target.priced else 1) for r, bill in calls)


def _total(rows, key):
    return sum(row[key] or 0 for row in rows)


def _counts(trial, groups, exact):
    bills, priced = [bill for _, bill in trial.faulty], trial.scenario.target.priced
    tokens, read = sum(bill.total for bill in bills), sum(bill.read for bill in bills)
    if _total(groups, "requests") != len(bills):
        yield f"{_total(groups, 'requests')} requests, not {len(bills)}"
    if any((group[key] is not None) != priced for group in groups for key in ("input_cost_usd", "leak_usd")):
        yield "has no price" if priced else "has a price for an unknown model"
    found = _total(groups, "input_tokens"), _total(groups, "cached_tokens")
    if exact:
        if found != (tokens, read):
            yield f"input and cached tokens are {found}, not {(tokens, read)}"
        if priced and abs(_total(groups, "input_cost_usd") / cost(trial.faulty) - 1) > 0.001:
            yield f"costs {_total(groups, 'input_cost_usd'):.4f}, not {cost(trial.faulty):.4f}"
    else:
        if not found[0] or abs(found[1] / found[0] - read / tokens) > 0.1:
            yield f"hit rate {found[1] / (found[0] or 1):.2f}, not {read / tokens:.2f}"
        if not _total(groups, "estimated_requests"):
            yield "estimates are not marked"


def _amounts(trial, groups, findings, exact):
    """Amounts are judged as shares of the cost, since without usage every token count is an estimate."""
    scenario, true_cost = trial.scenario, cost(trial.faulty)
    if scenario.target.priced:
        unit, whole = "usd", _total(groups, "input_cost_usd")
    else:
        unit, whole = "tokens", true_cost * _total(groups, "input_tokens") / sum(b.total for _, b in trial.faulty)
    leak, unexplained = _total(groups, f"leak_{unit}") / whole, _total(groups, f"unexplained_{unit}") / whole
    truth = 1 - cost(trial.fixed) / true_cost
    if abs(_total(findings, f"saving_{unit}") / whole - leak) > 1e-6:
        yield "the findings do not add up to the leak"
    if not all(finding[f"saving_{unit}"] > 0 and finding["fix"] for finding in findings):
        yield "a finding has no saving or no fix"
    if not exact and scenario.counted and any(finding["confidence"] == "confirmed" for finding in findings):
        yield "a finding is confirmed without a bill"

    fair = {*scenario.fair, *(name for cause in scenario.causes for name in cause.split("|"))}
    strays = [finding for finding in findings if finding["cause"] not in fair]
    if _total(strays, f"saving_{unit}") / whole > (STRAY * truth if scenario.causes else NOISE):
        yield "blames " + ", ".join(f"{f['cause']} ({f[f'saving_{unit}'] / whole:.0%} of the cost)" for f in strays)
    if scenario.tolerance is None:
        return
    if scenario.causes:
        if abs(leak / truth - 1) > scenario.tolerance:
            yield f"saving off by {leak / truth - 1:+.0%} ({leak:.0%} of the cost, truly {truth:.0%})"
        if unexplained > UNEXPLAINED:
            yield f"{unexplained:.0%} of the cost is called unexplained"
    elif abs((loss := unexplained + (leak if truth > NOISE else 0)) - truth) > max(UNEXPLAINED, truth * 0.1):
        yield f"the loss is {loss:.0%} of the cost, truly {truth:.0%}"


def _causes(trial, findings):
    scenario = trial.scenario
    for number, cause in enumerate(scenario.causes):
        named = [finding for finding in findings if finding["cause"] in cause.split("|")]
        if not named:
            yield f"missed {cause}"
        elif number == 0:
            yield from _details(trial, max(named, key=lambda finding: finding["saving_tokens"]))


def _details(trial, finding):
    scenario, path, api = trial.scenario, finding["path"] or "", trial.scenario.target.api
    if scenario.variety and finding["variety"] != scenario.variety:
        yield f"variety {finding['variety']}, not {scenario.variety}"
    if scenario.route and finding["route"] != scenario.route:
        yield f"blames the route {finding['route']}"
    parts = {"tools": TOOLS_PATH.get(api, "tools"), "history": HISTORY_PATH.get(api, "messages"), None: ""}
    if not path.startswith(parts[scenario.part]):
        yield f"path {path or None}, not in {parts[scenario.part]}"
    if scenario.near:
        texts = (_follow(body_of(request), path) for request, _ in trial.faulty)
        start = next((text.find(scenario.near) for text in texts if scenario.near in text), None)
        if start is None:
            yield f"path {path or None} does not lead to the text with the slot"
        elif finding["offset"] not in range(start, start + len(scenario.near) + SLOT_CHARACTERS):
            yield f"offset {finding['offset']}, but the slot starts at {start + len(scenario.near)}"


def _follow(value, path):
    """The text that a path leads to, or an empty one."""
    try:
        for key, index in re.findall(r"(\w+)|\[(\d+)\]", path):
            value = value[key or int(index)]
    except (LookupError, TypeError):
        return ""
    return value if isinstance(value, str) else ""
