"""Finding, registering and correcting patients."""

from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django_filters import CharFilter
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ReadOnlyModelViewSet

from diagnosis.api.inputs import Body, CodeFilter, SiteFilters, code_field, find_site, person
from diagnosis.exceptions import Conflict
from diagnosis.intake import register
from diagnosis.models import Patient, PatientIdentity, Slide
from diagnosis.models.slides import MAX_SEARCH_LENGTH
from diagnosis.patients import search
from diagnosis.patients.details import update_patient
from labsite.access import sites_for


class PatientSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    site = serializers.CharField(source="site.code")
    code = serializers.CharField(source="identity.code", allow_null=True)
    name = serializers.CharField(source="identity.name", allow_null=True)
    sex = serializers.ChoiceField(
        PatientIdentity.Sex.choices, source="identity.sex", allow_blank=True, allow_null=True
    )
    born_on = serializers.DateField(source="identity.born_on", allow_null=True)
    born_on_is_estimate = serializers.BooleanField(
        source="identity.born_on_is_estimate", allow_null=True
    )
    is_erased = serializers.BooleanField(help_text="The code and the details are then null.")
    created_at = serializers.DateTimeField()


class PatientDetails(Body):
    name = serializers.CharField(max_length=200, allow_blank=True, required=False)
    sex = serializers.ChoiceField(PatientIdentity.Sex.choices, allow_blank=True, required=False)
    born_on = serializers.DateField(allow_null=True, required=False)
    born_on_is_estimate = serializers.BooleanField(required=False)
    age = serializers.IntegerField(
        min_value=0, required=False, help_text="Today's. It never replaces an exact `born_on`."
    )
    age_unit = serializers.ChoiceField(
        PatientIdentity.AgeUnit.choices, required=False, help_text="Years, unless given."
    )


class NewPatient(PatientDetails):
    site = code_field()
    code = code_field()


class PatientFilters(SiteFilters):
    code = CodeFilter("identity__code_key")
    search = CharFilter(
        method="by_text",
        max_length=MAX_SEARCH_LENGTH,
        help_text="A part of the code or the name, or the code of one of the patient's slides.",
    )

    def by_text(self, patients: QuerySet[Patient], name: str, text: str) -> QuerySet[Patient]:
        user = person(self.request)
        found = [Q(pk__in=search.find(s, user, text).values("patient")) for s in sites_for(user)]
        return patients.filter(reduce(or_, found)) if found else patients.none()


class Patients(ReadOnlyModelViewSet):
    """The people whose blood is examined."""

    lookup_value_converter = "int"
    queryset = Patient.objects.none()
    serializer_class = PatientSerializer
    filterset_class = PatientFilters

    def get_queryset(self) -> QuerySet[Patient]:
        patients = Patient.objects.restrict(self.request.user).select_related("site", "identity")
        if self.action == "list":  # An imported training set brings stand-ins, who are nobody.
            return patients.exclude(slides__state=Slide.State.IMPORTED)
        return patients

    @extend_schema(request=NewPatient, responses={201: PatientSerializer})
    def create(self, request: Request) -> Response:
        """Register a patient. A code that is taken gives 409."""
        values = NewPatient.read(request.data)
        site, code = find_site(request, values.pop("site")), values.pop("code")
        with transaction.atomic():
            if register.find_patient(site, code):
                raise Conflict("patient_exists", _("A patient with this code already exists."))
            patient = register.register_patient(site, code)
            update_patient(patient, person(request), **values)
        return Response(PatientSerializer(self.get_queryset().get(pk=patient.pk)).data, 201)

    @extend_schema(request=PatientDetails)
    def partial_update(self, request: Request, pk: int) -> Response:
        """Change a patient's name, sex or date of birth."""
        patient = self.get_object()
        update_patient(patient, person(request), **PatientDetails.read(request.data))
        return self.retrieve(request)
