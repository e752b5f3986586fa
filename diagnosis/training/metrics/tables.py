"""Sets evaluation reports out as Markdown tables, for the terminal and the model card."""

from collections import Counter, defaultdict

from diagnosis.training.metrics.evaluation import LOOKALIKES, Report
from diagnosis.training.metrics.guesses import NOT_FOUND
from diagnosis.vision.analysis import INFECTED, STAGES, UNINFECTED

RATES = ("accuracy", "sensitivity", "specificity")
KINDS = (UNINFECTED, *STAGES, INFECTED, *LOOKALIKES)
WORDS = {INFECTED: "no stage", "artefact": "platelet"}


def report_tables(reports: dict[str, Report]) -> str:
    fields = {name: report for name, report in reports.items() if "image" in report}
    singles = {name: report for name, report in reports.items() if "auc" in report}
    headings = [name.capitalize() for name in RATES]
    tables = [
        markdown_table(
            ["Cells in fields", *headings, "Mean count error"],
            [[name, *_rates(r["cell"]), _percent(r["count_error"])] for name, r in fields.items()],
        ),
        markdown_table(
            ["Whole images", *headings, "Flagged"],
            [[name, *_rates(r["image"]), format_rate(r["flagged"])] for name, r in fields.items()],
        ),
        markdown_table(
            ["The gallery, with white cells", *headings],
            [[name, *_rates(r["shown"])] for name, r in fields.items()],
        ),
        markdown_table(
            ["Called infected", "White cells", "Platelets"],
            [
                [name, *map(format_rate, r["called_infected"].values())]
                for name, r in fields.items()
                if any(rate["total"] for rate in r["called_infected"].values())
            ],
        ),
        _confusion_matrix([r["guesses"] for r in fields.values() if "guesses" in r]),
        markdown_table(
            ["Single cells", *headings, "AUC", "Calibration error"],
            [
                [name, *_rates(r["cell"]), _number(r["auc"]), _number(r["calibration_error"])]
                for name, r in singles.items()
            ],
        ),
    ]
    return "\n\n".join(filter(None, tables))


def _confusion_matrix(sets: list[dict[str, dict[str, int]]]) -> str:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for guesses in sets:
        for label, row in guesses.items():
            counts[label].update(row)
    words = {kind: WORDS.get(kind, kind.replace("_", " ")) for kind in (*KINDS, NOT_FOUND)}
    return markdown_table(
        ["Labelled, by the classifier's guess", *words.values()],
        [
            [words[label], *(str(counts[label][guess]) for guess in words)]
            for label in KINDS
            if label in counts
        ],
    )


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(
        "| "
        + " | ".join(text.ljust(width) for text, width in zip(line, widths, strict=True))
        + " |"
        for line in lines
    )


def _rates(rates: Report) -> list[str]:
    return [format_rate(rates[name]) for name in RATES]


def format_rate(rate: Report) -> str:
    if rate["value"] is None:
        return "undefined"
    low, high = (100 * end for end in rate["interval"])
    return f"{rate['value']:.1%} ({low:.1f}–{high:.1f}), {rate['count']}/{rate['total']}"


def _percent(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.1%}"


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
