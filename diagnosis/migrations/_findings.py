"""The findings of earlier releases, brought to the present form. Only migrations use this.

It works on plain dicts, so that no later change to the product alters what a migration writes.
"""

from fractions import Fraction
from typing import Any

Json = dict[str, Any]
THIN_FIGURES = (
    *("outcome", "asexual", "gametocytes", "per_ul", "per_ul_low", "per_ul_high"),
    *("inconclusive_because", "red_cells", "unsure", "red_cells_per_ul", "urgent"),
    *("percent", "percent_low", "percent_high", "missed_per_ul"),
)


def thin_columns(result: Any) -> Json:
    """The thin film's figures, from the columns in which results stored them up to 0.3.0."""
    row = vars(result)
    return {name: row.get(f"thin_{name}", row.get(name)) for name in THIN_FIGURES}


def if_read(thin: Json) -> Json | None:
    """None for the empty count that stood for a thin film that nobody read."""
    is_empty = not (thin["red_cells"] or thin["asexual"] or thin["gametocytes"])
    return None if is_empty and thin["inconclusive_because"] in ("", "too_few_cells") else thin


def entered(snapshot: Json) -> Json | None:
    """The thick film that was entered under a slide's details, as a count."""
    stated = snapshot.get("thick_film")
    if not stated:
        return None
    outcome, per_ul, doubt = {
        "seen": ("positive", snapshot["thick_film_per_ul"] or None, ""),
        "none_seen": ("none_seen", 0, ""),
        "unreadable": ("inconclusive", None, "unreadable"),
    }[stated]
    return {
        **dict.fromkeys(("asexual", "gametocytes", "fields", "white_cells", "unsure"), 0),
        **dict.fromkeys(("per_ul_low", "per_ul_high", "gametocytes_per_ul")),
        "outcome": outcome,
        "per_ul": per_ul,
        "inconclusive_because": doubt,
        "method": "entered",
        "white_cells_per_ul": 8000,
    }


def from_0_2(thin: Json, snapshot: Json, species: list[str]) -> Json:
    """0.3.0's form of a finding in which the thin film alone decided.

    It stays as it was signed, unless the thick film saw parasites that the thin did not.
    """
    thick = entered(snapshot)
    finding = {name: thin[name] for name in ("outcome", "urgent", "per_ul", "inconclusive_because")}
    finding["density_from"] = "" if thin["per_ul"] is None else "thin"
    finding["films"] = {
        "thin": if_read({name: thin[name] for name in THIN_FIGURES}),
        "thick": thick,
    }
    if not thick or thick["outcome"] != "positive" or thin["asexual"]:
        return finding
    per_ul = thick["per_ul"] or 0
    limit = Fraction(str(snapshot["urgent_percent"])) * min(thin["red_cells_per_ul"], 5_000_000)
    is_urgent = 100 * per_ul >= limit or ("knowlesi" in species and per_ul > 100_000)
    return finding | {
        "outcome": "positive",
        "urgent": bool(per_ul) and is_urgent,
        "per_ul": thick["per_ul"],
        "density_from": "thick" if per_ul else "",
        "inconclusive_because": "",
    }


def from_0_3(finding: Json, snapshot: Json) -> Json:
    """Say how the thin film was counted, and keep an entry that another count outranked."""
    thin, thick = finding["films"]["thin"], finding["films"]["thick"]
    if thin:
        photographed = snapshot.get("films_from_photos", ["thin"])
        in_photos = snapshot["method"] == "photos" and "thin" in photographed
        thin = {name: thin[name] for name in THIN_FIGURES if name != "urgent"}
        thin["method"] = "photos" if in_photos else "eyepiece"
    stated = entered(snapshot)
    is_outranked = stated and not (thick and thick["method"] == "entered")
    others = [{"film": "thick", **stated}] if stated and is_outranked else []
    return finding | {"films": {"thin": thin, "thick": thick}, "other_counts": others}
