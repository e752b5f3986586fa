from django.urls import path

from diagnosis.reports import views

urlpatterns = [
    path("sites/<str:code>/report/", views.page, name="report"),
    path("sites/<str:code>/report/figures.csv", views.download, name="report-csv"),
]
