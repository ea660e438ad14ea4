"""Who gets which part of the report."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from email.errors import HeaderParseError, InvalidHeaderDefect
from email.headerregistry import Address
from email.policy import SMTP
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import CacheleakError
from pipeline.result import Coverage, Night, Result, Spend, add_up, overall_hit_rate, total
from reports.escaping import label


class Audience(NamedTuple):
    to: tuple[Address, ...]
    agents: tuple[str, ...]  # names or globs; none means the whole report


def parse_addresses(text: str) -> tuple[Address, ...]:
    """One address or several, with or without names."""
    with suppress(HeaderParseError, ValueError, IndexError, AttributeError):  # the parser raises these on some junk
        header = SMTP.header_factory("To", text)
        addresses: tuple[Address, ...] = header.addresses
        well_formed = text.isprintable() and not any(isinstance(d, InvalidHeaderDefect) for d in header.defects)
        if well_formed and addresses and all(address.username and address.domain for address in addresses):
            return addresses
    raise CacheleakError(f"'{label(text)}' is not an email address. Write it as name@example.com.")


def audiences(everything: Iterable[str], by_agent: Iterable[tuple[Sequence[str], Sequence[str]]]) -> list[Audience]:
    """Each address gets one message, with all that any entry grants it."""
    addresses: dict[str, Address] = {}
    granted: dict[str, set[str]] = defaultdict(set)
    for texts, agents in [(list(everything), ["*"]), *by_agent]:
        if not agents:
            raise CacheleakError("A [[recipients]] entry names no agents. List some, or use email_to for everything.")
        for address in (address for text in texts for address in parse_addresses(text)):
            addresses.setdefault(address.addr_spec.lower(), address)
            granted[address.addr_spec.lower()].update(agents)
    by_scope: dict[tuple[str, ...], list[Address]] = defaultdict(list)
    for key, scope in granted.items():
        by_scope[() if "*" in scope else tuple(sorted(scope))].append(addresses[key])
    return [Audience(tuple(to), agents) for agents, to in by_scope.items()]


def narrowed(result: Result, patterns: Sequence[str], requests_file: Path) -> Result:
    """A new result built from these agents' data alone, so that a field added later is left out, not leaked."""
    listed = (result.groups, result.fixed, result.unseen)
    known = {item.agent for items in listed for item in items} | result.agent_trends.keys()
    agents = {agent for agent in known if any(agent == glob or fnmatchcase(agent, glob) for glob in patterns)}
    groups = [group for group in result.groups if group.agent in agents]
    totals = add_up(groups)
    spend, unreplayed = _spend(requests_file, agents)
    trend = []
    if agents <= result.agent_trends.keys():
        trend = [_together(nights) for nights in zip(*(result.agent_trends[a] for a in sorted(agents)), strict=True)]
    providers = {model.provider for model in spend}
    return Result(
        window=result.window,
        totals=totals,
        coverage=Coverage(unpriced_requests=totals.unpriced_requests, unreplayed_requests=unreplayed),
        groups=groups,
        fixed=[fixed for fixed in result.fixed if fixed.agent in agents],
        unseen=[unseen for unseen in result.unseen if unseen.agent in agents],
        agreement=[agreement for agreement in result.agreement if agreement.provider in providers],
        spend=spend,
        price_data=result.price_data,
        trend=trend,
        recovered_usd=sum(night.recovered_usd for night in trend) or None,
    )


def _together(nights: Sequence[Night]) -> Night:
    return Night(
        start=nights[0].start,
        requests=sum(night.requests for night in nights),
        input_cost_usd=total(night.input_cost_usd for night in nights),
        loss_usd=total(night.loss_usd for night in nights),
        hit_rate=overall_hit_rate(nights),
        input_tokens=total(night.input_tokens for night in nights),
        unexplained_usd=sum(night.unexplained_usd for night in nights),
        recovered_usd=sum(night.recovered_usd for night in nights),
    )


def _spend(requests_file: Path, agents: set[str]) -> tuple[list[Spend], int]:
    """These agents' input spend by model, and how many of their requests could not be replayed."""
    import polars as pl

    summed = ("input_tokens", "cached_tokens", "written_tokens", "input_cost_usd")
    try:
        models = (
            pl.scan_parquet(requests_file, glob=False)
            .filter(pl.col("agent").is_in(pl.Series(list(agents), dtype=pl.String).implode()))
            .group_by("provider", "model")
            .agg(
                *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name) for name in summed),
                requests=pl.len(),
                estimated_requests=pl.col("estimated").sum(),
                unreplayed=pl.col("replayed_cached_tokens").null_count(),
            )
            .sort("provider", "model")
            .collect(engine="streaming")
        )
    except (OSError, pl.exceptions.PolarsError) as error:
        raise CacheleakError(f"{requests_file} cannot be read. Run `cacheleak report` to rewrite it.") from error
    spend = [Spend(**row, output_tokens=None, output_cost_usd=None) for row in models.drop("unreplayed").to_dicts()]
    return spend, int(models["unreplayed"].sum())
