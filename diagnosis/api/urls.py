from django.urls import path

from diagnosis.api import fields

urlpatterns = [
    path("fields/", fields.upload, name="api-fields"),
    path("fields/<int:pk>/", fields.detail, name="api-field"),
    path("fields/<int:pk>/image/", fields.image, name="api-field-image"),
]
