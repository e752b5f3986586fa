"""Photos and crops, each sent only to a member of its site."""

from pathlib import PurePosixPath

from django.db.models.fields.files import FieldFile
from django.http import FileResponse, Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

from diagnosis.models import Analysis, Field
from labsite.access import SiteRequest, site_view
from labsite.models import Site


def jpeg_response(request: HttpRequest, file: FieldFile) -> HttpResponseBase:
    """A browser may keep its copy, but must ask each time whether it may still show it."""
    if not file.name:
        raise Http404
    etag = f'"{PurePosixPath(file.name).stem}"'
    response: HttpResponseBase | None = get_conditional_response(request, etag=etag)
    if response is None:
        try:
            response = FileResponse(file.open("rb"), content_type="image/jpeg")
        except FileNotFoundError as error:
            raise Http404 from error
    response.headers["ETag"] = etag
    response.headers["Cache-Control"] = "private, no-cache"
    return response


@site_view()
@require_safe
def photo(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    return jpeg_response(request, get_object_or_404(Field, site=site, pk=pk).image)


@site_view()
@require_safe
def preview(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    return jpeg_response(request, _analysis(site, pk).preview)


@site_view()
@require_safe
def tiles(request: SiteRequest, site: Site, pk: int) -> HttpResponseBase:
    return jpeg_response(request, _analysis(site, pk).tiles)


def _analysis(site: Site, field_id: int) -> Analysis:
    return get_object_or_404(Analysis.objects.only("preview", "tiles"), site=site, field=field_id)
