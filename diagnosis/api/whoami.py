"""Who is calling, and what an address that does not exist answers."""

from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from diagnosis.exceptions import Refused
from labsite import access
from labsite.accounts import tokens
from labsite.models import ApiToken, Role


class Workplace(serializers.Serializer):
    code = serializers.CharField(source="site.code")
    name = serializers.CharField(source="site.name")
    role = serializers.ChoiceField(Role.choices)
    time_zone = serializers.CharField(source="site.time_zone")
    is_demo = serializers.BooleanField(source="site.is_demo")
    address = serializers.CharField(source="site.address")
    telephone = serializers.CharField(source="site.telephone")
    negative_fields = serializers.IntegerField(source="site.negative_fields")
    minimum_cells = serializers.IntegerField(source="site.minimum_cells")
    target_cells = serializers.IntegerField(source="site.target_cells")
    urgent_percent = serializers.FloatField(source="site.urgent_percent")
    second_reader = serializers.BooleanField(source="site.second_reader")


class Caller(serializers.Serializer):
    username = serializers.CharField(source="user.username")
    name = serializers.CharField(source="user")
    sites = Workplace(many=True)


@extend_schema(responses=Caller)
@api_view(["GET"])
def me(request: Request) -> Response:
    """The person that you act as, and their sites. A token opens one."""
    sites = access.memberships(request.user, Role.CLINICIAN)
    sites = sites.select_related("site").order_by("site")
    return Response(Caller({"user": request.user, "sites": sites}).data)


@extend_schema(responses={204: None})
@api_view(["DELETE"])
def token(request: Request) -> Response:
    """Revoke the token that this request carries."""
    if not isinstance(request.auth, ApiToken):
        raise Refused("no_token", _("This request carries no token."))
    tokens.revoke(request.auth, actor=request.auth.user)
    return Response(status=204)


class Unknown(APIView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound(_("The API has no such address. Each one ends with a slash."))
