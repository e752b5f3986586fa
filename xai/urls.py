from django.urls import path

from xai import api

urlpatterns = [
    path("api/v1/explanations/", api.ManyExplanations.as_view(), name="api-explanations"),
    path(
        "api/v1/fields/<int:pk>/explanations/",
        api.Explanations.as_view(),
        name="api-field-explanations",
    ),
]
