from django.urls import include, path
from django.views.generic import TemplateView

from diagnosis import home
from diagnosis.api.whoami import Unknown

urlpatterns = [
    path("", home.page, name="home"),
    path("guide/", TemplateView.as_view(template_name="guide/page.html"), name="guide"),
    path("demo/", home.load_demo, name="load-demo"),
    path("", include("diagnosis.intake.urls")),
    path("", include("diagnosis.analysis.urls")),
    path("", include("diagnosis.review.urls")),
    path("", include("diagnosis.results.urls")),
    path("", include("diagnosis.patients.urls")),
    path("", include("diagnosis.patients.lists.urls")),
    path("", include("diagnosis.quality.urls")),
    path("", include("diagnosis.reporting.urls")),
    path("", include("diagnosis.capture.urls")),
    path("api/<path:rest>", Unknown.as_view(), name="api-unknown"),
]
