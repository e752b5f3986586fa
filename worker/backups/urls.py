from django.urls import path

from worker.backups import views

urlpatterns = [
    path("network/backups/", views.page, name="backups"),
    path("network/backups/sheet/", views.sheet, name="recovery-sheet"),
]
