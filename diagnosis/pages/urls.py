from django.shortcuts import render
from django.urls import include, path

from diagnosis.pages import images

of_site = [
    path("fields/<int:pk>/photo.jpg", images.photo, name="field-photo"),
    path("fields/<int:pk>/preview.jpg", images.preview, name="field-preview"),
    path("fields/<int:pk>/tiles.jpg", images.tiles, name="field-tiles"),
    path("results/<int:pk>/examples/<int:index>.jpg", images.example, name="result-example"),
]

urlpatterns = [
    path("", lambda request: render(request, "base.html"), name="home"),
    path("sites/<str:code>/", include(of_site)),
]
