from django.urls import path

from diagnosis.transfer import pages

urlpatterns = [
    path("sites/<str:code>/admin/import-patients/", pages.import_patients, name="import-patients"),
]
