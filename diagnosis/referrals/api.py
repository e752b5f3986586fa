"""Referrals, for the site that sends one and for the reviewer who receives it."""

from typing import Any

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.inputs import MAX_ID, Body, IdFilter, OfSite, SiteFilters, find_site, person
from diagnosis.api.schema import file_of
from diagnosis.models import Note, Slide, Species
from diagnosis.models.results import Outcome
from diagnosis.referrals import evidence, operations
from diagnosis.referrals.models import Referral
from diagnosis.review.actions import MAX_PER_UL
from labsite import access
from labsite.models import Role


class NewReferral(Body):
    slide_id = serializers.IntegerField(min_value=0, max_value=MAX_ID)
    recipient = serializers.IntegerField(
        min_value=0, max_value=MAX_ID, help_text="An `id` from `referrals/recipients/`."
    )
    question = serializers.CharField(max_length=Note.MAX_LENGTH)


class Opinion(Body):
    outcome = serializers.ChoiceField(Outcome.choices)
    species = serializers.ListField(
        child=serializers.ChoiceField(Species.choices), required=False, max_length=len(Species)
    )
    per_ul = serializers.IntegerField(required=False, min_value=1, max_value=MAX_PER_UL)
    comment = serializers.CharField(required=False, allow_blank=True, max_length=Note.MAX_LENGTH)


class Recipient(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField(source="user")
    site_name = serializers.CharField(source="site.name")


class Recipients(serializers.Serializer):
    results = Recipient(many=True)


class ReferralSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    site = serializers.CharField(source="site.code")
    slide = serializers.CharField(source="slide.code")
    slide_id = serializers.IntegerField()
    state = serializers.ChoiceField(Referral.State.choices)
    referred_by = serializers.CharField()
    recipient_name = serializers.CharField(source="recipient")
    question = serializers.CharField(source="question.text")
    created_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)
    outcome = serializers.ChoiceField(Outcome.choices, allow_blank=True)
    species = serializers.ListField(child=serializers.ChoiceField(Species.choices))
    per_ul = serializers.IntegerField(allow_null=True)
    comment = serializers.CharField(source="comment.text", allow_null=True)
    read_at = serializers.DateTimeField(allow_null=True)


class ReceivedReferral(ReferralSerializer):
    field_ids = serializers.SerializerMethodField()

    def get_field_ids(self, referral: Referral) -> list[int]:
        return list(referral.slide.fields.values_list("pk", flat=True))


class ReferralFilters(SiteFilters):
    slide_id = IdFilter("slide")


class Sent(ReadOnlyModelViewSet):
    """The referrals that your sites sent."""

    lookup_value_converter = "int"
    queryset = Referral.objects.none()
    serializer_class = ReferralSerializer
    filterset_class = ReferralFilters

    def get_queryset(self) -> QuerySet[Referral]:
        return Referral.objects.visible_to(person(self.request)).for_showing()

    @extend_schema(request=NewReferral, responses={201: ReferralSerializer})
    def create(self, request: Request) -> Response:
        """Refer a slide to a reviewer at another site. For reviewers."""
        values, user = NewReferral.read(request.data), person(request)
        slide = get_object_or_404(Slide.objects.visible_to(user), pk=values.pop("slide_id"))
        return Response(ReferralSerializer(operations.refer(slide, user, **values)).data, 201)

    @extend_schema(parameters=[OfSite], responses=Recipients)
    @action(detail=False, filter_backends=[], pagination_class=None)
    def recipients(self, request: Request) -> Response:
        """The people to whom a site may refer. For reviewers."""
        site = find_site(request, OfSite.read(request.query_params)["site"], Role.REVIEWER)
        found = access.possible_recipients(site).select_related("user", "site").order_by("pk")
        return Response(Recipients({"results": found}).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def withdraw(self, request: Request, pk: int) -> Response:
        """Take a referral back before it is answered."""
        operations.withdraw(self.get_object(), person(request))
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def read(self, request: Request, pk: int) -> Response:
        """Say that the opinion was read, which ends its reminder."""
        operations.mark_read(self.get_object(), person(request))
        return self.retrieve(request)


class Received(ReadOnlyModelViewSet):
    """The referrals that wait for your opinion. `site` is the site that sent them."""

    lookup_value_converter = "int"
    queryset = Referral.objects.none()
    filterset_class = ReferralFilters

    def get_serializer_class(self) -> type[ReferralSerializer]:
        return ReceivedReferral if self.detail else ReferralSerializer

    def get_queryset(self) -> QuerySet[Referral]:
        return Referral.objects.shared_with(person(self.request)).for_showing()

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """One referral, with the ids of its photos."""
        referral = self.get_object()
        operations.record_opening(referral, person(request))
        return Response(ReceivedReferral(referral).data)

    @extend_schema(responses=file_of("image/jpeg"))
    @action(detail=True, url_path="fields/<int:field_id>/image")
    def image(self, request: Request, pk: int, field_id: int) -> HttpResponseBase:
        """One photo of the referred slide."""
        referral = self.get_object()
        operations.record_opening(referral, person(request))
        return evidence.photo(request, referral, field_id, small=False)

    @extend_schema(request=Opinion, responses=ReferralSerializer)
    @action(detail=True, methods=["post"])
    def answer(self, request: Request, pk: int) -> Response:
        """Give your opinion, which ends your access to the slide."""
        referral = operations.answer(
            self.get_object(), person(request), **Opinion.read(request.data)
        )
        return Response(ReferralSerializer(referral).data)
