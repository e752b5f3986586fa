from django.urls import include, path

from diagnosis.exports import views

of_site = [
    path("exports/", views.overview, name="exports"),
    path("exports/results.csv", views.results_csv, name="results-csv"),
    path("exports/dhis2.json", views.dhis2_json, name="dhis2-json"),
    path("exports/dhis2/", views.dhis2_mapping, name="dhis2-mapping"),
    path("results/<int:pk>/fhir.json", views.result_fhir, name="result-fhir"),
]

urlpatterns = [path("sites/<str:code>/", include(of_site))]
