from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from diagnosis.models import Result
from diagnosis.printing import pdf
from labsite.access import SiteRequest, site_view
from labsite.models import Site


@site_view()
@require_safe
def result_pdf(request: SiteRequest, site: Site, pk: int) -> HttpResponse:
    result = get_object_or_404(Result.objects.visible_to(request.user), site=site, pk=pk)
    return pdf.response(result)
