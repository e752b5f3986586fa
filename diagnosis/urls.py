from django.urls import include, path

from diagnosis.pages import urls as pages

urlpatterns = [
    path("", include(pages)),
]
