from django.urls import include, path

from diagnosis.analysis import views

of_site = [
    path("slides/fields/<int:pk>/photo.jpg", views.photo, name="field-photo"),
    path("slides/fields/<int:pk>/preview.jpg", views.preview, name="field-preview"),
    path("slides/fields/<int:pk>/thumbnail.jpg", views.thumbnail, name="field-thumbnail"),
    path("slides/tiles/", views.tiles, name="tiles"),
]

urlpatterns = [path("sites/<str:code>/", include(of_site))]
