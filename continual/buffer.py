"""A site's replay buffer, worked out from its training fields as they are now."""

from typing import Any

from continual import labels
from continual.method import selection
from continual.method.selection import Example, Reason
from continual.method.strategies import STRATEGIES
from continual.models import SitePolicy
from diagnosis.models import Analysis
from diagnosis.models.bundles import THIN_FILM
from labsite.models import Site


def contents(site: Site, strategy: str, film: str = THIN_FILM) -> list[tuple[Example, Reason]]:
    """List what another site's run replays of this one under that strategy, and why."""
    known = {example.key: example for example in examples(site, film)}
    rule = SitePolicy.of(site).buffer_rule
    chosen = STRATEGIES[strategy].select(list(known.values()), rule, site.pk)
    return [(known[key], reason) for key, reason in chosen.items()]


def examples(site: Site, film: str) -> list[Example]:
    ids = list(labels.for_training(site, film).values_list("pk", flat=True))
    rows = Analysis.objects.filter(field__in=ids).values_list(
        "field", "cells", "bundle__threshold", "bundle__doubt_threshold"
    )
    analysed: dict[int, list[Any]] = {pk: rest for pk, *rest in rows}
    found = []
    for field in labels.load(ids):
        boxes = [each.box for each in field.parasites]
        if field.pk in analysed:
            cells, *thresholds = analysed[field.pk]
            # Cells that the prefilter skipped all score 0, so keep only one.
            scored = [row for row in cells if row[Analysis.SCORE_COLUMN]] or cells[:1]
            found.append(
                selection.describe(field.pk, boxes, Analysis.read_rows(scored), *thresholds)
            )
        else:
            found.append(Example(field.pk, bool(boxes), None, Reason.NOT_ANALYSED))
    return found
