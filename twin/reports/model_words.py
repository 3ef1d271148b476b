"""Validations and calibrations as sentences and tables."""

import textwrap
from typing import Any

from twin.calibration.file import Calibration
from twin.calibration.validation import Validation, leaning
from twin.phrases import figure, percent, position, score_in
from twin.planning.objectives import OBJECTIVES
from twin.reports.table import Table
from twin.settings import UserSettings, validated


def _goal(settings: dict[str, Any]) -> tuple[str, str]:
    """The objective's name in a sentence, and its unit."""
    kind = OBJECTIVES[settings["plan"]["objective"]]
    return kind.named(validated(UserSettings, settings["users"]).are_an_area), kind.unit


def validation_lead(validation: Validation) -> list[str]:
    """The verdict, the decision, and the test of Rayleigh fading."""
    decision, fading = validation.decision, validation.fading
    if decision is None:
        return [validation.verdict]
    tried, best = (
        "; ".join(map(position, sites))
        for sites in (decision.model_sites_m, decision.reference_sites_m)
    )
    rank = "undefined" if decision.rank_correlation is None else f"{decision.rank_correlation:.2f}"
    goal, unit = _goal(validation.settings)
    regret = score_in(unit, decision.regret, is_bound=True)
    lines = [
        validation.verdict,
        *_error(validation),
        f"{validation.model.capitalize()} mounts at ({tried}) and {validation.reference} at "
        f"({best}), {decision.distance_m:.1f} m apart. Their rank correlation over the "
        f"candidates is {rank}.",
        f"Mounting where the model says has a regret of {regret} in the {goal}, from a "
        f"best of {score_in(unit, decision.best_score)}. Attained: "
        f"{figure(decision.attained, 2)}.",
    ]
    if fading:
        k_db = fading.median_k_db
        finding = "plausible" if k_db < 0 else "somewhat harsh" if k_db < 6 else "much too harsh"
        lines.append(
            f"The median Rician K-factor is {k_db:.1f} dB, and {percent(fading.rayleigh_like)} of "
            f"{fading.links:,} sampled links are below 0 dB: Rayleigh fading is {finding}."
        )
    return lines


def _error(validation: Validation) -> list[str]:
    if validation.rmse_db is None or validation.bias_db is None:
        return []
    return [
        f"Its gains are {validation.rmse_db:.1f} dB off (RMSE), and {leaning(validation.bias_db)}."
    ]


def errors_table(validation: Validation) -> Table:
    """Bias, RMSE and percentiles."""
    rows = []
    for kind, errors in validation.errors.items():
        figures = [
            errors.bias_db,
            errors.rmse_db,
            *(errors.percentiles_db.get(p) for p in (5, 50, 95)),
        ]
        counts = [
            f"{count:,}"
            for count in (errors.links, errors.no_path_in_reference, errors.no_path_in_model)
        ]
        rows.append(
            [kind, *("" if value is None else f"{value:z.2f}" for value in figures), *counts]
        )
    headings = ["", "bias", "RMSE", "5%", "median", "95%"]
    headings += ["links", "no path: reference", "no path: model"]
    return Table(
        f"Gain of {validation.model} minus {validation.reference} in dB, where both have a path",
        headings,
        rows,
    )


def calibration_lead(calibration: Calibration) -> list[str]:
    """Which model each channel will use, and what that gains."""
    source = "ray tracing" if calibration.against == "raytrace" else "measurements"
    lines = [
        f"Fitted to {calibration.links:,} links of {source} at {calibration.frequency_hz / 1e9:g} "
        f"GHz, holding out {calibration.split}."
    ]
    for channel in ("analytic", "raytrace"):
        if model := calibration.best_for(channel):
            lines.append(
                f"The {channel} channel will use {model.name}, with a held-out RMSE of "
                f"{model.held_out_rmse_db:.2f} dB. A plan's fade margin will allow for "
                f"{model.error_db:.2f} dB."
            )
    if calibration.regret_before is not None and calibration.regret_after is not None:
        goal, unit = _goal(calibration.settings)
        before, after = (
            score_in(unit, regret, is_bound=True)
            for regret in (calibration.regret_before, calibration.regret_after)
        )
        lines.append(f"The analytic model's regret in the {goal} goes from {before} to {after}.")
    return lines


def models_table(calibration: Calibration) -> Table:
    """The ranking."""
    errors: dict[str, list[float | None]] = {
        "held-out RMSE (dB)": [model.held_out_rmse_db for model in calibration.models],
        "with a buffer": [model.buffered_rmse_db for model in calibration.models],
        "at another mast": [model.new_site_rmse_db for model in calibration.models],
    }
    shown = {name: column for name, column in errors.items() if set(column) != {None}}
    rows = [
        [
            model.name,
            *("" if column[n] is None else f"{column[n]:.2f}" for column in shown.values()),
            "yes" if model.transferable else "no",
            "\n".join(textwrap.wrap(model.note, 50)),
        ]
        for n, model in enumerate(calibration.models)
    ]
    return Table("Models, the best first", ["model", *shown, "for a new site", "note"], rows)


def parameter_tables(calibration: Calibration) -> list[Table]:
    """What was fitted for the models that are used. `calibration.json` has the others'."""
    used = {m.name: m for name in ("raytrace", "analytic") if (m := calibration.best_for(name))}
    return [
        Table(
            f"Parameters of {name}",
            ["parameter", "value [95% interval]"],
            [[key, str(estimate)] for key, estimate in model.parameters.items()],
            is_detail=True,
        )
        for name, model in used.items()
    ]
