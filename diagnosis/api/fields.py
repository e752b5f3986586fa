"""Uploading a field and following its analysis."""

from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, QuerySet
from django.http import Http404, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.translation import gettext as _
from django_filters import ChoiceFilter
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.reverse import reverse
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.analysis import crops, flags, jobs
from diagnosis.analysis.views import preview_response, revalidated
from diagnosis.api.inputs import (
    CodeFilter,
    IdFilter,
    Query,
    SiteFilters,
    code_field,
    find_site,
    person,
)
from diagnosis.api.review_serializers import Flag, box_field
from diagnosis.api.schema import file_of
from diagnosis.api.slides import SlideMove
from diagnosis.exceptions import Refused
from diagnosis.films import FILMS
from diagnosis.intake import photos, refiling
from diagnosis.intake.register import Expected
from diagnosis.models import Field, UploadKey
from diagnosis.models.slides import blinded, cross_checking
from diagnosis.vision import images

JPEG = file_of("image/jpeg")
IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "maxLength": UploadKey.MAX_LENGTH},
    OpenApiParameter.HEADER,
    description="Yours to choose. Used again with other codes or other bytes, it gives 409.",
)


class PhotoDeleted(Refused):
    status = 410


class Upload(serializers.Serializer):
    site = code_field()
    patient = code_field()
    slide = code_field()
    image = serializers.FileField(allow_empty_file=True)
    film = serializers.ChoiceField(
        list(FILMS), required=False, allow_blank=True, help_text="Without it, the picture tells."
    )
    is_frame = serializers.BooleanField(
        default=False,
        help_text="A scan picked it. A poor frame is dropped, and a spare one is deleted later.",
    )
    replaces = serializers.CharField(
        max_length=UploadKey.MAX_LENGTH,
        required=False,
        help_text="The Idempotency-Key of a softer frame, which is dropped if this one is sound.",
    )
    slide_id = serializers.IntegerField(
        min_value=1, required=False, help_text="Answer 409 unless the code still names this slide."
    )
    patient_id = serializers.IntegerField(
        min_value=1,
        required=False,
        help_text="Answer 409 unless the code still names this patient.",
    )
    reopen_round = serializers.IntegerField(
        min_value=0,
        required=False,
        help_text="Answer 409 if the photo would reopen a signed slide, unless in this round. "
        "0 is never.",
    )


class Receipt(serializers.Serializer):
    id = serializers.IntegerField()
    status = serializers.ChoiceField(Field.Status.choices)


class FoundCell(serializers.Serializer):
    box = box_field()
    label = serializers.CharField()  # type: ignore[assignment]
    p_infected = serializers.FloatField()


class AnalysisSerializer(serializers.Serializer):
    """What the bench shows: the models' suggestions, after the site's adapter if it has one."""

    width = serializers.IntegerField()
    height = serializers.IntegerField()
    bundle = serializers.CharField()
    adapter = serializers.CharField(allow_null=True)
    film = serializers.CharField()
    red_cells = serializers.IntegerField()
    infected = serializers.IntegerField()
    white_cells = serializers.IntegerField(help_text="Counted in a thick film.")
    flags = serializers.ListField(child=serializers.CharField())
    cells = FoundCell(many=True)

    def to_representation(self, instance: Any) -> dict[str, Any]:
        named = {
            "adapter": instance.adapter_name,
            "film": instance.field.film,
            "white_cells": instance.white_cells,
        }
        return {**instance.unpack().as_json(), **named}


class FieldSummary(Receipt):
    site = serializers.CharField(source="site.code")
    patient = serializers.CharField(source="slide.patient.code")
    slide = serializers.CharField(source="slide.code")
    slide_id = serializers.IntegerField()
    number = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    uploaded_by = serializers.CharField(allow_null=True)
    width = serializers.IntegerField()
    height = serializers.IntegerField()
    image_url = serializers.SerializerMethodField()
    photo_deleted_at = serializers.DateTimeField(
        allow_null=True, help_text="When the whole photo was deleted to free the disk."
    )
    red_cells = serializers.IntegerField(source="analysis.red_cells", allow_null=True)
    white_cells = serializers.IntegerField(source="analysis.white_cells", allow_null=True)
    film = serializers.CharField(help_text="Unless it was given, this is sure only once analysed.")
    is_frame = serializers.BooleanField(help_text="A scan picked it.")
    warnings = serializers.SerializerMethodField()
    error = serializers.SerializerMethodField(help_text="Why a field failed.")
    rejection = serializers.SerializerMethodField(help_text="Why the signer left it out.")

    def get_image_url(self, field: Field) -> str:
        return reverse("api-field-image", [field.pk], request=self.context["request"])

    @extend_schema_field(Flag(many=True))
    def get_warnings(self, field: Field) -> list[dict[str, str]]:
        return flags.describe(field.analysis.flags if hasattr(field, "analysis") else [])

    def get_error(self, field: Field) -> str | None:
        return field.get_failure_display() or None

    def get_rejection(self, field: Field) -> str | None:
        return None if field.blinded else field.rejection or None  # type: ignore[attr-defined]


class FieldSerializer(FieldSummary):
    analysis = AnalysisSerializer(
        required=False,
        help_text="Present once `status` is `done`, and in a blind study once it is signed.",
    )

    def to_representation(self, instance: Field) -> dict[str, Any]:
        shown = super().to_representation(instance)
        if shown["analysis"] is None or instance.slide.hides_model:
            del shown["analysis"]
        if instance.cross_checking:  # type: ignore[attr-defined]
            shown |= {"patient": "", "slide": ""}
        return shown


class FieldMove(SlideMove):
    slide = code_field()


class FieldFilm(serializers.Serializer):
    film = serializers.ChoiceField(list(FILMS))


class Box(Query):
    x0 = serializers.IntegerField(min_value=0)
    y0 = serializers.IntegerField(min_value=0)
    x1 = serializers.IntegerField(min_value=1)
    y1 = serializers.IntegerField(min_value=1)


class FieldFilters(SiteFilters):
    patient = CodeFilter("slide__patient__identity__code_key", help_text="The patient's code.")
    slide = CodeFilter("slide__code_key", help_text="The slide's code.")
    slide_id = IdFilter("slide")
    status = ChoiceFilter(choices=Field.Status.choices, method="by_status")

    def by_status(self, fields: QuerySet[Field], name: str, status: str) -> QuerySet[Field]:
        if status == Field.Status.DONE:
            return fields.filter(status=status)
        # By their ids, which an index gives. SQLite does not know how rare they are.
        return fields.filter(pk__in=Field.objects.filter(status=status).values("pk"))


class Fields(ReadOnlyModelViewSet):
    """One photo each, of one field of view."""

    lookup_value_converter = "int"
    queryset = Field.objects.none()
    parser_classes = [MultiPartParser]
    filterset_class = FieldFilters

    def get_serializer_class(self) -> type[FieldSummary]:
        return FieldSerializer if self.detail else FieldSummary

    def get_queryset(self) -> QuerySet[Field]:
        user = person(self.request)
        fields, hidden = Field.objects.restrict(user), cross_checking(user, "slide__")
        if not self.detail:
            return fields.exclude(hidden)
        is_hidden = ExpressionWrapper(hidden, BooleanField())
        return self._with_relations(fields).annotate(cross_checking=is_hidden)

    def paginate_queryset(self, queryset: Any) -> list[Any]:
        """Ids first: with the joins, SQLite would sort all the fields to find the newest."""
        ids = [each["id"] for each in super().paginate_queryset(queryset.values("id")) or []]
        page = self._with_relations(Field.objects.filter(pk__in=ids))
        return list(page.defer("analysis__cells").order_by("-id"))

    def _with_relations(self, fields: QuerySet[Field]) -> QuerySet[Field]:
        is_blinded = ExpressionWrapper(blinded(person(self.request), "slide__"), BooleanField())
        related = ("site", "slide__patient__identity", "uploaded_by", "analysis")
        return fields.select_related(*related).annotate(blinded=is_blinded)

    @extend_schema(
        request=Upload, parameters=[IDEMPOTENCY_KEY], responses={200: Receipt, 201: Receipt}
    )
    def create(self, request: Request) -> Response:
        """Upload one photo. A new patient or slide is created, and a repeat answers 200."""
        form = Upload(data=request.data)
        form.is_valid(raise_exception=True)
        values = form.validated_data
        site = find_site(request, values["site"])
        if len(request.FILES.getlist("image")) > 1:
            raise Refused("many_images", _("Send one image in each request."))
        receipt = photos.receive(
            site,
            person(request),
            patient=values["patient"],
            slide=values["slide"],
            data=values["image"],
            key=request.headers.get("Idempotency-Key", ""),
            film=values.get("film", ""),
            is_frame=values["is_frame"],
            replaces=values.get("replaces", ""),
            expected=Expected(*map(values.get, ("patient_id", "reopen_round", "slide_id"))),
        )
        return Response(Receipt(receipt.field).data, 201 if receipt.created else 200)

    @extend_schema(responses=JPEG)
    @action(detail=True)
    def image(self, request: Request, pk: int) -> HttpResponseBase:
        """The photo: upright, sRGB, and without its tags. 410 once it was deleted for its age."""
        field = self.get_object()
        if field.photo_deleted_at:
            raise PhotoDeleted(
                "photo_deleted", _("This photo was deleted to free the disk. Its preview remains.")
            )
        return revalidated(
            request,
            field.image.name,
            lambda: HttpResponse(crops.upright_photo(field), content_type="image/jpeg"),
        )

    @extend_schema(responses=JPEG)
    @action(detail=True)
    def preview(self, request: Request, pk: int) -> HttpResponseBase:
        """A small copy of the photo, once it is analysed."""
        field = self.get_object()
        if not hasattr(field, "analysis"):
            raise Http404
        return preview_response(request, field.analysis)

    @extend_schema(parameters=[Box], responses=JPEG)
    @action(detail=True)
    def crop(self, request: Request, pk: int) -> HttpResponse:
        """A square picture of the cell in a box."""
        field = self.get_object()
        x0, y0, x1, y1 = box = list(Box.read(request.query_params).values())
        if not (x0 < x1 <= field.width and y0 < y1 <= field.height):
            raise Refused("invalid_box", _("The box is empty, or lies outside the photo."))
        return HttpResponse(images.encode(crops.cut(field, box)), content_type="image/jpeg")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: int) -> Response:
        """Analyse a failed field again."""
        jobs.retry(self.get_object(), person(request))
        return self.retrieve(request)

    @extend_schema(request=FieldFilm)
    @action(detail=True, methods=["post"], parser_classes=[JSONParser])
    def film(self, request: Request, pk: int) -> Response:
        """Say which film the photo shows. After a change it is analysed and reviewed afresh."""
        field, form = self.get_object(), FieldFilm(data=request.data)
        form.is_valid(raise_exception=True)
        jobs.change_film(field, person(request), form.validated_data["film"])
        return self.retrieve(request)

    @extend_schema(request=FieldMove)
    @action(detail=True, methods=["post"], parser_classes=[JSONParser])
    def move(self, request: Request, pk: int) -> Response:
        """File the photo under another slide, where it is reviewed afresh."""
        refiling.move_field(self.get_object(), person(request), **FieldMove.read(request.data))
        return self.retrieve(request)
