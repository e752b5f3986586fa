"""Cross-checks and practice. Each hands out a review, which is labelled and signed as any other."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import GenericViewSet

from diagnosis.api.inputs import AtSite, OneSiteFilters, find_site, listed_site, person
from diagnosis.api.review_serializers import Review, review_of
from diagnosis.quality import cross_checks, practice
from diagnosis.quality.models import Attempt, CrossCheck
from labsite.models import Role, Site


class Replay(serializers.Serializer):
    review = Review(allow_null=True, help_text="Null when there is no slide for you.")


class CrossCheckSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    slide = serializers.CharField(source="slide.code")
    slide_id = serializers.IntegerField()
    result_id = serializers.IntegerField()
    review_id = serializers.IntegerField(source="reading_id")
    state = serializers.ChoiceField(CrossCheck.State.choices)


class AttemptSerializer(serializers.Serializer):
    """Each mark is null where the result has nothing to mark it by."""

    id = serializers.IntegerField()
    result_id = serializers.IntegerField()
    review_id = serializers.IntegerField(source="reading_id")
    detection = serializers.BooleanField()
    species = serializers.BooleanField(allow_null=True)
    density = serializers.BooleanField(allow_null=True)


class CrossChecks(ListModelMixin, GenericViewSet):
    """A site's finished cross-checks. For reviewers."""

    serializer_class = CrossCheckSerializer
    filterset_class = OneSiteFilters

    def get_queryset(self) -> QuerySet[CrossCheck]:
        if getattr(self, "swagger_fake_view", False):
            return CrossCheck.objects.none()
        return cross_checks.finished(listed_site(self.request, Role.REVIEWER), person(self.request))

    @extend_schema(request=AtSite, responses=Replay)
    @action(detail=False, methods=["post"])
    def next(self, request: Request) -> Response:
        """Your open cross-check, or else a new one."""
        reading = cross_checks.start_next(_site(request), person(request))
        return Response({"review": reading and review_of(reading)})

    @extend_schema(request=AtSite, responses={204: None})
    @action(detail=False, methods=["post"], url_path="give-back")
    def give_back(self, request: Request) -> Response:
        """Leave your open cross-check to someone else."""
        cross_checks.give_back(_site(request), person(request))
        return Response(status=204)


class Practice(ListModelMixin, GenericViewSet):
    """Your marked practice slides."""

    serializer_class = AttemptSerializer
    filterset_class = OneSiteFilters

    def get_queryset(self) -> QuerySet[Attempt]:
        if getattr(self, "swagger_fake_view", False):
            return Attempt.objects.none()
        return practice.attempts(listed_site(self.request), person(self.request))

    @extend_schema(request=AtSite, responses=Replay)
    @action(detail=False, methods=["post"])
    def next(self, request: Request) -> Response:
        """Your open practice slide, or else a new one."""
        reading = practice.start_next(_site(request), person(request))
        return Response({"review": reading and review_of(reading)})

    @extend_schema(request=AtSite, responses={204: None})
    @action(detail=False, methods=["post"])
    def abandon(self, request: Request) -> Response:
        """Close your open practice slide, unmarked."""
        practice.abandon(_site(request), person(request))
        return Response(status=204)


def _site(request: Request) -> Site:
    return find_site(request, AtSite.read(request.data)["site"])


router = SimpleRouter(use_regex_path=False)
router.register("cross-checks", CrossChecks, "api-cross-check")
router.register("practice", Practice, "api-practice")
urlpatterns = router.urls
