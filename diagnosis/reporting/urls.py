from django.urls import include, path

from diagnosis.reporting.views import exports, report, tables

of_site = [
    path("register/", tables.register, name="register"),
    path("month/", tables.month, name="month"),
    path("week/", tables.week, name="week"),
    path("district/", tables.district, name="district"),
    path("report/", report.page, name="report"),
    path("report/figures.csv", report.download, name="report-csv"),
    path("exports/", exports.overview, name="exports"),
    path("exports/results.csv", exports.signed_slides_csv, name="results-csv"),
    path("exports/dhis2.json", exports.dhis2_json, name="dhis2-json"),
    path("exports/dhis2/", exports.dhis2_mapping, name="dhis2-mapping"),
    path("exports/dhis2/mapping.json", exports.mapping_file, name="dhis2-mapping-file"),
    path("results/<int:pk>/fhir.json", exports.result_fhir, name="result-fhir"),
]

urlpatterns = [
    path("sites/<str:code>/", include(of_site)),
    path("network/district/", tables.network_district, name="network-district"),
]
