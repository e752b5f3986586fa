"""The stain log, and cross-checks and practice, which hand out reviews to label and sign."""

from django.db.models import QuerySet
from drf_spectacular.plumbing import resolve_type_hint
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import GenericViewSet

from diagnosis.api.inputs import AtSite, OfSite, OneSiteFilters, find_site, listed_site, person
from diagnosis.api.review_serializers import Review, review_of
from diagnosis.quality import competence, cross_checks, practice, stain_log
from diagnosis.quality.models import Attempt, CrossCheck, StainCheck
from labsite.access import has_role
from labsite.models import Role, Site


class NextReview(serializers.Serializer):
    review = Review(allow_null=True, help_text="Null when there is no slide for you.")


class NextCrossCheck(NextReview):
    slide = serializers.CharField(
        allow_null=True, help_text="The code of the glass slide to fetch. Null for photos."
    )


class CrossCheckChoice(AtSite):
    glass = serializers.BooleanField(
        default=False, help_text="A slide of the month's sample, to count at the eyepiece."
    )


class CrossCheckSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    slide = serializers.CharField(source="slide.code")
    slide_id = serializers.IntegerField()
    result_id = serializers.IntegerField()
    review_id = serializers.IntegerField(source="reading_id")
    glass = serializers.BooleanField(source="is_of_glass")
    state = serializers.ChoiceField(CrossCheck.State.choices)


class AttemptSerializer(serializers.Serializer):
    """Each mark is null where the result has nothing to mark it by."""

    id = serializers.IntegerField()
    result_id = serializers.IntegerField()
    review_id = serializers.IntegerField(source="reading_id")
    detection = serializers.BooleanField()
    species = serializers.BooleanField(allow_null=True)
    density = serializers.BooleanField(allow_null=True)
    not_counted_because = serializers.ChoiceField(
        Attempt.Exclusion.choices, allow_null=True, help_text="Null if it counts in your score."
    )


class StainCheckSerializer(serializers.ModelSerializer):
    author = serializers.CharField()
    buffer_ph = serializers.FloatField()
    has_problem = serializers.BooleanField(help_text="The pH is off, or the control is poor.")

    class Meta:
        model = StainCheck
        fields = ["id", *stain_log.FIELDS, "has_problem", "author", "created_at"]


class NewStainCheck(AtSite):
    day = serializers.DateField(help_text="Today, or one of the last 31 days.")
    lot = serializers.CharField(max_length=40)
    buffer_ph = serializers.FloatField(min_value=4, max_value=10)
    control = serializers.ChoiceField(StainCheck.Control.choices)
    action = serializers.ChoiceField(
        StainCheck.Action.choices, required=False, help_text="Needed if there is a problem."
    )


class CrossChecks(ListModelMixin, GenericViewSet):
    """A site's finished cross-checks. For reviewers."""

    serializer_class = CrossCheckSerializer
    filterset_class = OneSiteFilters

    def get_queryset(self) -> QuerySet[CrossCheck]:
        if getattr(self, "swagger_fake_view", False):
            return CrossCheck.objects.none()
        return cross_checks.finished(listed_site(self.request, Role.REVIEWER), person(self.request))

    @extend_schema(request=CrossCheckChoice, responses=NextCrossCheck)
    @action(detail=False, methods=["post"])
    def next(self, request: Request) -> Response:
        """Your open cross-check, or else a new one."""
        values = CrossCheckChoice.read(request.data)
        site = find_site(request, values["site"])
        reading = cross_checks.start_next(site, person(request), glass=values["glass"])
        code = reading.slide.code if reading and not reading.field_ids else None
        return Response({"review": reading and review_of(reading), "slide": code})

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

    @extend_schema(request=AtSite, responses=NextReview)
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

    @extend_schema(parameters=[OfSite], responses={200: resolve_type_hint(list[competence.Score])})
    @action(detail=False, pagination_class=None, filter_backends=[])
    def scores(self, request: Request) -> Response:
        """Your score against WHO's levels, or everyone's for an admin. It is no certificate."""
        site, user = find_site(request, OfSite.read(request.query_params)["site"]), person(request)
        return Response(competence.scores(site, None if has_role(user, site, Role.ADMIN) else user))


class StainLog(ListModelMixin, GenericViewSet):
    """A site's daily log of stain quality. To correct an entry, add another."""

    serializer_class = StainCheckSerializer
    filterset_class = OneSiteFilters

    def get_queryset(self) -> QuerySet[StainCheck]:
        if getattr(self, "swagger_fake_view", False):
            return StainCheck.objects.none()
        return stain_log.entries(listed_site(self.request))

    @extend_schema(request=NewStainCheck, responses={201: StainCheckSerializer})
    def create(self, request: Request) -> Response:
        values = NewStainCheck.read(request.data)
        form = stain_log.StainCheckForm(find_site(request, values["site"]), values)
        if not form.is_valid():
            raise serializers.ValidationError(dict(form.errors))
        entry = stain_log.record(form, person(request))
        return Response(StainCheckSerializer(entry).data, status=201)


def _site(request: Request) -> Site:
    return find_site(request, AtSite.read(request.data)["site"])


router = SimpleRouter(use_regex_path=False)
router.register("cross-checks", CrossChecks, "api-cross-check")
router.register("practice", Practice, "api-practice")
router.register("stain-log", StainLog, "api-stain-log")
urlpatterns = router.urls
