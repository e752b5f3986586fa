from django.urls import include, path

from diagnosis.api.caller import Unknown
from diagnosis.pages import urls as pages

urlpatterns = [
    path("", include(pages)),
    path("", include("diagnosis.patients.urls")),
    path("", include("diagnosis.printing.urls")),
    path("", include("diagnosis.quality.urls")),
    path("", include("diagnosis.reports.urls")),
    path("", include("diagnosis.capture.urls")),
    path("", include("diagnosis.exports.urls")),
    path("api/<path:rest>", Unknown.as_view(), name="api-unknown"),
    path("", include("diagnosis.transfer.urls")),
]
