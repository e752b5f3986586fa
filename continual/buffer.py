"""A site's replay buffer, worked out from its checked training fields as they are now."""

from collections import defaultdict

from django.db.models import F, QuerySet

from continual import checked_fields
from continual.method import selection
from continual.method.selection import Example, Reason
from continual.method.strategies import STRATEGIES
from continual.models import SitePolicy
from diagnosis.models import Field, Label
from labsite.models import Site


def contents(site: Site, strategy: str) -> list[tuple[Example, Reason]]:
    """What a run of another site recalls of this one under that strategy, and why."""
    known = {example.key: example for example in examples(site)}
    rule = SitePolicy.of(site).buffer_rule
    chosen = STRATEGIES[strategy].recall(list(known.values()), rule, site.pk)
    return [(known[key], reason) for key, reason in chosen.items()]


def parasites(fields: QuerySet[Field]) -> QuerySet[Label]:
    return Label.objects.filter(
        field__in=fields, reading=F("field__checked_in"), name=Label.Name.INFECTED
    )


def examples(site: Site) -> list[Example]:
    fields = checked_fields.for_training().filter(site=site)
    labels = defaultdict(list)
    for label in parasites(fields):
        labels[label.field_id].append(label)
    analysed = fields.select_related("analysis__bundle").defer("analysis__bundle__card")
    return [_example(field, labels[field.pk]) for field in analysed.iterator(200)]


def _example(field: Field, labels: list[Label]) -> Example:
    if not hasattr(field, "analysis"):
        return Example(field.pk, bool(labels), None, Reason.NOT_ANALYSED)
    cells, bundle = field.analysis.model_cells, field.analysis.bundle
    boxes = [label.box or cells[int(label.key)].box for label in labels]
    return selection.describe(field.pk, boxes, cells, bundle.threshold, bundle.doubt_threshold)
