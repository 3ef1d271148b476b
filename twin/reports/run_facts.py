"""The few figures that decide whether a plan is built."""

import numpy as np

from twin.arrays import quantile
from twin.phrases import SAME, counted, percent, shortfall
from twin.reports.run_words import score_of, sturdier
from twin.results.quantities import measure
from twin.results.result import RunResult

Facts = dict[str, tuple[str, str]]  # by heading, a figure and what it is of


def facts(result: RunResult) -> Facts:
    """Cost, coverage, margin, the other stations, and how sure the choice is."""
    best, fixed, plan = result.best, result.summary.fixed, result.settings.plan
    checked, searched = best.metrics.checked_coverage, percent(best.metrics.coverage)
    service = f"at {plan.threshold_mbps:g} Mbit/s or more"
    found = {"Cost": (f"{best.cost:,.10g}", f"for {counted(len(best.sites), 'new station')}")}
    if best.sites and {site.cost for site in best.sites} == {1}:
        found["Cost"] = counted(len(best.sites), "site"), "at a cost of 1 each"
    if checked is None:
        found["Coverage"] = (
            searched,
            f"of {'the points' if result.users.sampled else 'users'}, {service}",
        )
    elif result.users.sampled:
        found["Checked coverage"] = percent(checked), f"of the area, {service}"
    else:
        found["Checked coverage"] = (
            percent(checked),
            f"of fresh drops, {service}; {searched} of these users",
        )
    found["Fade margin"] = f"{result.link_budget.fade_margin_db:.1f} dB", _beyond_margin(result)
    if fixed:
        alone = result.summary.context.existing_score if result.summary.context else None
        found["Existing stations"] = (
            str(len(fixed)),
            "" if alone is None else f"alone, the {result.goal} is {score_of(result, alone)}",
        )
    if len(best.sites) + len(fixed) > 1:
        found["Interference"] = _interference(result)
    if best.gap is None:
        is_dearer = result.summary.optimality.untraced is None
        why = (
            "it costs more than the best plan" if is_dearer else "only some candidates were traced"
        )
        found["From the optimum"] = "unknown", why
    elif best.gap < -SAME:
        between = "above the bound on the candidates, as it stands between them"
        found["From the optimum"] = percent(-best.gap), between
    elif best.sites:
        bound = "the best plan" if result.summary.optimality.proved else "an upper bound"
        found["From the optimum"] = shortfall(best.gap), f"below {bound}, among the candidates"
    if result.summary.unmeasured:
        found["Calibration"] = "untested", "at some of this plan's heights or distances"
    if other := sturdier(result):
        number, own, theirs = other
        worst = f"at worst {score_of(result, theirs)}, against {score_of(result, own)}"
        found["More robust"] = f"alternative {number}", worst
    return found


def _beyond_margin(result: RunResult) -> str:
    margin_db = measure(result, result.traces[result.index()].gain, "margin", -np.inf)
    if not (covered := margin_db >= 0).any():
        return "is taken off every link"
    spare_db = quantile(margin_db[covered], result.users.weights.ravel()[covered], 0.1)
    return (
        "is taken off every link. Nine in ten covered links have a further "
        f"{np.floor(10 * spare_db) / 10:g} dB or more"
    )


def _interference(result: RunResult) -> tuple[str, str]:
    if not result.settings.plan.interference:
        return "left out", "as on channels of their own"
    gain = result.traces[result.index()].gain
    lost_db = measure(result, gain, "snr") - measure(result, gain, "sinr")
    if not (heard := np.isfinite(lost_db)).any():
        return "counted", "on one shared channel"
    median_db = quantile(lost_db[heard], result.users.weights.ravel()[heard])
    return f"{median_db:.1f} dB", "is lost by the median link, as the stations share a channel"
