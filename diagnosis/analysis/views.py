"""Photos and crops, each sent only to a member of its site."""

import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

from django.http import FileResponse, HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from diagnosis import storage
from diagnosis.analysis import crops
from diagnosis.models import Analysis, Field
from diagnosis.models.slides import hiding_model
from labsite.access import SiteRequest, site_view
from labsite.models import Site

TILE = re.compile(r"(?P<field>[0-9]{1,18}):(?P<index>[0-9]{1,6})")
TILES_AT_ONCE = 60


def jpeg_response(
    request: HttpRequest, name: str | None, remake: Callable[[], bytes] | None = None
) -> HttpResponseBase:
    """Send a stored JPEG, or what `remake` gives if the file is lost."""

    def respond() -> HttpResponseBase:
        try:
            return FileResponse(storage.open_file(name), content_type="image/jpeg")
        except FileNotFoundError as error:
            if remake is None:
                raise crops.PictureUnavailable from error
            return HttpResponse(remake(), content_type="image/jpeg")

    return revalidated(request, name, respond)


def revalidated(
    request: HttpRequest, name: str | None, respond: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    """Let a browser keep its copy of a file, but ask each time whether it may still show it."""
    etag = f'"{PurePosixPath(name or "").stem}"'
    response = get_conditional_response(request, etag=etag) or respond()
    response.headers["ETag"] = etag
    response.headers["Cache-Control"] = "private, no-cache"
    return response


def preview_response(request: HttpRequest, analysis: Analysis) -> HttpResponseBase:
    return jpeg_response(
        request, analysis.preview.name, lambda: crops.remake_preview(analysis.field)
    )


@site_view()
@require_safe
def photo(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    """Send the photo as stored, since browsers apply its orientation and colour profile."""
    return jpeg_response(request, crops.best_file(get_object_or_404(Field, site=site, pk=pk)))


@site_view()
@require_safe
def preview(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    return preview_response(request, _analysis(site, pk))


@site_view()
@require_safe
def thumbnail(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    analysis = _analysis(site, pk)
    return revalidated(
        request,
        analysis.preview.name,
        lambda: HttpResponse(crops.thumbnail(analysis), content_type="image/jpeg"),
    )


@site_view()
@require_safe
def tiles(request: SiteRequest, site: Site) -> HttpResponse:
    """Send the tiles of `?cells=FIELD:INDEX,...` as JPEGs in base64. Other cells are left out."""
    refs = [TILE.fullmatch(ref) for ref in request.GET.get("cells", "").split(",") if ref]
    if len(refs) > TILES_AT_ONCE or not all(refs):
        message = _("Name at most %(n)d cells, each as FIELD:INDEX.") % {"n": TILES_AT_ONCE}
        return JsonResponse({"code": "invalid_cells", "detail": message}, status=400)
    wanted = defaultdict(list)
    for ref in filter(None, refs):
        wanted[int(ref["field"])].append(int(ref["index"]))
    found = {}
    shown = Analysis.objects.filter(~hiding_model("field__slide__"), site=site, field__in=wanted)
    for analysis in shown.defer("cells"):
        with suppress(crops.PictureUnavailable):
            for index, jpeg in crops.tiles_of(analysis, wanted[analysis.field_id]).items():
                found[f"{analysis.field_id}:{index}"] = b64encode(jpeg).decode()
    return JsonResponse(found)


def _analysis(site: Site, field_id: int) -> Analysis:
    return get_object_or_404(Analysis.objects.only("preview", "field"), site=site, field=field_id)
