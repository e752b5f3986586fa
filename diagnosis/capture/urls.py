from django.urls import path

from diagnosis.capture import shell, views

urlpatterns = [
    path("sites/<str:code>/capture/", views.offer, name="capture"),
    path("capture/", shell.page, name="capture-app"),
    path("capture/manifest.json", shell.manifest, name="capture-manifest"),
    path("capture/worker.js", shell.service_worker, name="capture-worker"),
    path("capture/pair/", views.accept, name="capture-pair"),
    path("capture/check/", views.check, name="capture-check"),
]
