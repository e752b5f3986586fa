"""Uploading a field and following its analysis."""

from typing import Any

from django.http import Http404
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework import serializers
from rest_framework.decorators import api_view, parser_classes
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from diagnosis.models import Field
from diagnosis.pages.images import jpeg_response
from diagnosis.refusals import Refused
from diagnosis.uploads import intake
from labsite.access import sites_for


class Upload(serializers.Serializer):
    site = serializers.CharField()
    patient = serializers.CharField()
    slide = serializers.CharField()
    image = serializers.FileField(allow_empty_file=True)


@api_view(["POST"])
@parser_classes([MultiPartParser])
def upload(request: Any) -> Response:
    form = Upload(data=request.data)
    form.is_valid(raise_exception=True)
    values = form.validated_data
    site = sites_for(request.user).filter(code__iexact=values["site"]).first()
    if site is None:
        raise Http404
    try:
        if len(request.FILES.getlist("image")) > 1:
            raise Refused("many_images", "Send one image in each request.")
        receipt = intake.receive(
            site,
            request.user,
            patient=values["patient"],
            slide=values["slide"],
            data=intake.read_upload(values["image"]),
            key=request.headers.get("Idempotency-Key", ""),
        )
    except Refused as refusal:
        return Response({"code": refusal.code, "detail": refusal.message}, refusal.status)
    field = receipt.field
    return Response({"id": field.pk, "status": field.status}, 201 if receipt.created else 200)


@api_view(["GET"])
def detail(request: Request, pk: int) -> Response:
    fields = Field.objects.restrict(request.user).select_related("analysis__bundle")
    field = get_object_or_404(fields, pk=pk)
    body = {
        "id": field.pk,
        "status": field.status,
        "image_url": request.build_absolute_uri(reverse("api-field-image", args=[field.pk])),
    }
    if hasattr(field, "analysis"):
        body["analysis"] = field.analysis.unpack().as_json()
    if field.failure:
        body["error"] = field.get_failure_display()
    return Response(body)


@api_view(["GET"])
def image(request: Request, pk: int) -> HttpResponseBase:
    field = get_object_or_404(Field.objects.restrict(request.user), pk=pk)
    return jpeg_response(request, field.image)
