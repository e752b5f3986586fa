"""The call by which the bench asks for maps, and then looks whether they are there."""

from collections import defaultdict

from django.http import HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods
from rest_framework import serializers

from diagnosis.exceptions import Refused
from diagnosis.models import Analysis
from diagnosis.responses import refusals_as_json
from labsite.access import SiteRequest, site_view
from labsite.models import Site
from xai import jobs
from xai import serializers as shapes
from xai.attribution.methods import METHODS
from xai.models import Explanation

MOST_CELLS = 60


class Wanted(serializers.Serializer):
    # The bench's own names for cells: FIELD:INDEX.
    cell = serializers.ListField(
        child=serializers.RegexField(r"\A[0-9]{1,15}:[0-9]{1,6}\Z"), max_length=MOST_CELLS
    )
    method = serializers.ListField(child=serializers.ChoiceField(list(METHODS)), min_length=1)


@site_view()
@require_http_methods(["GET", "POST"])
@refusals_as_json
def explanations(request: SiteRequest, site: Site) -> HttpResponse:
    """A cell that is not the site's, or is gone, is left out of the answer."""
    wanted = Wanted(data=request.GET)
    if not wanted.is_valid():
        raise Refused("invalid_request", _("The request could not be read."))
    cells, methods = _find(site, wanted.validated_data["cell"]), wanted.validated_data["method"]
    if request.method == "POST":
        jobs.ask(cells, methods)
    rows = defaultdict(list)
    for row in Explanation.objects.filter(
        analysis__in={analysis for analysis, index in cells},
        cell__in={index for analysis, index in cells},
        method__in=methods,
    ):
        rows[row.analysis_id, row.cell].append(row)
    return JsonResponse(
        {
            f"{analysis.field_id}:{index}": shapes.describe(analysis, rows[analysis.pk, index])
            for analysis, index in cells
        }
    )


def _find(site: Site, refs: list[str]) -> list[tuple[Analysis, int]]:
    places = [tuple(map(int, ref.split(":"))) for ref in refs]
    found = Analysis.objects.filter(site=site, field__in={field for field, index in places})
    analyses = {a.field_id: a for a in found.select_related("bundle").defer("bundle__card")}
    return [
        (analyses[field], index)
        for field, index in places
        if field in analyses and index < len(analyses[field].cells)
    ]
