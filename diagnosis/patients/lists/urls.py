from django.urls import path

from diagnosis.patients.lists import views

urlpatterns = [
    path("sites/<str:code>/admin/import-patients/", views.import_patients, name="import-patients"),
]
