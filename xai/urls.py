from django.urls import path

from xai import api, bench

urlpatterns = [
    path("sites/<str:code>/explanations/", bench.explanations, name="bench-explanations"),
    path(
        "api/v1/fields/<int:pk>/explanations/",
        api.Explanations.as_view(),
        name="api-field-explanations",
    ),
]
