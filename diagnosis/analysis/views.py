"""Photos and crops, each sent only to a member of its site."""

from collections.abc import Callable
from pathlib import PurePosixPath

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

from diagnosis import storage
from diagnosis.analysis import crops
from diagnosis.models import Analysis, Field, Slide
from diagnosis.models.slides import hiding_model
from labsite.access import SiteRequest, site_view
from labsite.models import Site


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
def tiles(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    analysis = _analysis(site, pk)
    if Slide.objects.filter(hiding_model(), fields=pk).exists():
        raise Http404
    return jpeg_response(request, analysis.tiles.name, lambda: crops.remake_tiles(analysis))


def _analysis(site: Site, field_id: int) -> Analysis:
    return get_object_or_404(Analysis.objects.only("preview", "tiles"), site=site, field=field_id)
