from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import SimpleRouter

from diagnosis.api import (
    fields,
    patients,
    quality,
    queue,
    repeats,
    reports,
    requests,
    results,
    reviews,
    schema,
    slides,
    whoami,
)

router = SimpleRouter(use_regex_path=False)
router.register("patients", patients.Patients, "api-patient")
router.register("slides", slides.Slides, "api-slide")
router.register("fields", fields.Fields, "api-field")
router.register("queue", queue.Queue, "api-queue")
router.register("reviews", reviews.Reviews, "api-review")
router.register("results", results.Results, "api-result")

urlpatterns = [
    path("", schema.viewer, name="api-viewer"),
    path("schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("me/", whoami.me, name="api-me"),
    path("me/token/", whoami.token, name="api-token"),
    path("repeats/", repeats.pending, name="api-repeats"),
    path("slides/<int:pk>/dismiss-repeat/", repeats.dismiss, name="api-dismiss-repeat"),
    *reports.urlpatterns,
    *requests.urlpatterns,
    *quality.urlpatterns,
    *router.urls,
]
