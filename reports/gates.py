"""The checks that turn a result into exit 1."""

from pipeline.errors import CacheleakError
from pipeline.result import Result
from reports import wording
from reports.overview import unmuted
from reports.quantities import counted
from reports.trust import unpriced_models

NAMED = 3


def tripped(result: Result, fail_over: float | None, fail_under_hit_rate: float | None, fail_on_new: bool) -> list[str]:
    """A line for each gate that trips. If none does and one cannot be judged, that is an error, not a pass."""
    totals = result.totals
    lines, undecided = [], []
    if fail_over is not None:
        if totals.loss_usd is not None and totals.loss_usd > fail_over:
            lines.append(f"The loss, {wording.dollars(totals.loss_usd)}, is over --fail-over ${fail_over:,g}.")
        elif reason := _unknown_loss(result):
            undecided.append(f"--fail-over cannot be judged: {reason}")
    if fail_under_hit_rate is not None:
        if totals.hit_rate is None:
            undecided.append("--fail-under-hit-rate cannot be judged: the log has neither cache counts nor prompts.")
        elif totals.hit_rate < fail_under_hit_rate:
            lines.append(
                f"The hit rate, {totals.hit_rate:.3f}, is under --fail-under-hit-rate {fail_under_hit_rate:g}."
            )
    if fail_on_new and (new := list(unmuted(result, ["new"]))):
        names = "; ".join(
            f"{wording.group_name(group)}: {finding.cause} ({finding.id})" for group, finding in new[:NAMED]
        )
        lines.append(f"--fail-on-new: {counted(len(new), 'new finding')}: {names}{'; …' if new[NAMED:] else ''}")
    if undecided and not lines:
        raise CacheleakError("\n".join(undecided))
    return lines


def _unknown_loss(result: Result) -> str | None:
    """Unpriced requests that lose no tokens lose no money at any price, so they do not hold up the gate."""
    if result.totals.input_tokens is None:
        return "the log has neither token counts nor prompts."
    unpriced = [g for g in result.groups if g.loss_tokens >= 1 and (g.unpriced_requests or g.loss_usd is None)]
    if not unpriced and result.totals.loss_usd is not None:
        return None
    return (
        f"no price is known for {unpriced_models(result) or 'some of the requests'}. "
        "Add [[prices]] to cacheleak.toml, leave that traffic out with --exclude, or gate on the hit rate."
    )
