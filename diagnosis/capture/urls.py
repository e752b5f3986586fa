from django.urls import path

from diagnosis.capture import scan_views, shell, views

urlpatterns = [
    path("sites/<str:code>/capture/", views.offer, name="capture"),
    path("sites/<str:code>/slides/<int:pk>/scan/", scan_views.page, name="slide-scan"),
    path("sites/<str:code>/slides/<int:pk>/drawn.jpg", scan_views.drawn_film, name="drawn-film"),
    path("slides/<int:pk>/scan/", scan_views.short_address, name="slide-scan-short"),
    path("capture/", shell.page, name="capture-app"),
    path("capture/manifest.json", shell.manifest, name="capture-manifest"),
    path("capture/worker.js", shell.service_worker, name="capture-worker"),
    path("capture/pair/", views.accept, name="capture-pair"),
    path("capture/check/", views.check, name="capture-check"),
    path("capture/slides/", views.waiting, name="capture-slides"),
]
