"""The learning report as a page, JSON and CSV."""

from collections.abc import Iterator

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_safe

from continual import drift, labels, report, scores
from continual.method.confusion import METRICS, Rate
from continual.views.guard import film_context, film_of, learning_view
from diagnosis.analysis import deployments
from diagnosis.reporting.spreadsheet import Cell, csv_response
from labsite.access import SiteRequest
from labsite.formats import share as percent
from labsite.models import Site

METRIC_NAMES = {
    "cell_sensitivity": gettext_lazy("Cell sensitivity"),
    "cell_specificity": gettext_lazy("Cell specificity"),
    "cell_accuracy": gettext_lazy("Cell accuracy"),
    "image_sensitivity": gettext_lazy("Image sensitivity"),
    "image_specificity": gettext_lazy("Image specificity"),
    "image_accuracy": gettext_lazy("Image accuracy"),
}
COLUMNS = ["metric", "figure", "round", "bundle", "learnt", "site"]
COLUMNS += ["value", "count", "total", "low", "high"]


@learning_view()
@require_safe
def page(request: SiteRequest, site: Site) -> HttpResponse:
    found = report.build(site, request.user, film_of(request))
    metric = request.GET.get("metric", "")
    metric = metric if metric in found.metrics else METRICS[0]
    learnt = [None, *found.rounds]
    rows = [
        {
            "bundle": bundle,
            "learnt": "" if own is None else found.names[own],
            "cells": [(share, _heat(share, metric), i == own) for i, share in enumerate(shares)],
        }
        for bundle, own, shares in zip(found.line, learnt, found.shares(metric), strict=True)
    ]
    context = {
        **film_context(request, site),
        "report": found,
        "meaning": _meaning(found, site),
        "drift": drift.warnings(site),
        "metric": metric,
        "metric_name": METRIC_NAMES[metric],
        "rows": rows,
        "random": [confusion.rate(metric) for confusion in found.random],
        "summaries": [
            (key, name, found.summary(key))
            for key, name in METRIC_NAMES.items()
            if key in found.metrics
        ],
    }
    return render(request, "continual/report.html", context)


@learning_view()
@require_safe
def as_json(request: SiteRequest, site: Site) -> HttpResponse:
    return JsonResponse(report.build(site, request.user, film_of(request)).as_json())


@learning_view()
@require_safe
def as_csv(request: SiteRequest, site: Site) -> HttpResponse:
    rows = _lines(report.build(site, request.user, film_of(request)))
    return csv_response(f"learning-{site.code}.csv", COLUMNS, rows)


def _lines(found: report.Report) -> Iterator[list[Cell]]:
    def figures(share: Rate) -> list[Cell]:
        return [share.value, share.count, share.total, *(share.interval or (None, None))]

    learnt = ["", *(found.names[site] for site in found.rounds)]
    for metric in found.metrics:
        for turn, shares in enumerate(found.shares(metric)):
            for name, share in zip(found.names, shares, strict=True):
                bundle = found.line[turn].name
                yield [metric, "matrix", turn, bundle, learnt[turn], name, *figures(share)]
        for name, confusion in zip(found.names, found.random, strict=True):
            yield [metric, "random", None, "", "", name, *figures(confusion.rate(metric))]
        for figure, value in found.summary(metric).items():
            yield [metric, figure, None, "", "", "", value, None, None, None, None]


def _heat(share: Rate, metric: str) -> int | None:
    """Grade a figure from 0 to 5. Those that count healthy cells get a finer scale."""
    if share.value is None:
        return None
    fine = metric in ("cell_specificity", "cell_accuracy")
    steps = (0.95, 0.97, 0.98, 0.99, 0.995) if fine else (0.5, 0.7, 0.8, 0.9, 0.95)
    return sum(share.value >= step for step in steps)


def _meaning(found: report.Report, site: Site) -> str:
    film = found.line[0].film
    active, column = deployments.serving(site.pk, film).bundle, found.sites.index(site)
    if active not in found.line:
        return _("This site uses a model that this report does not cover.")
    now = found.confusions[found.line.index(active)][column].sensitivity
    if not now.interval:
        fields = labels.load(list(scores.test_fields(site, film)), [labels.Split.TEST])
        if waiting := sum(len(field.parasites) for field in fields):
            return _(
                "Confirmed parasites of this site’s test patients: %(n)d. "
                "The next retraining will score the models on them."
            ) % {"n": waiting}
        return _("This site’s test patients have no confirmed parasite to measure with yet.")
    text = _(
        "At this site, the base model in use finds %(found)d of %(total)d infected test cells: "
        "%(share)s, and probably between %(low)s and %(high)s."
    ) % {
        "found": now.count,
        "total": now.total,
        "share": percent(now.value),
        "low": percent(now.interval[0]),
        "high": percent(now.interval[1]),
    }
    start = found.confusions[0][column].sensitivity
    if active == found.line[0] or not start.total:
        return text
    before = _("Before any learning, the models found %(found)d.") % {"found": start.count}
    return f"{text} {before}"
