from django.urls import include, path

from continual.views import buffer, checks, overview, policies, report, runs, validation

site = [
    path("", overview.page, name="learning"),
    path("details/", overview.details, name="learning-details"),
    path("answer/", overview.answer, name="learning-answer"),
    path("roll-back/", overview.roll_back, name="learning-roll-back"),
    path("slides.csv", validation.download, name="learning-slides-csv"),
    path("study/", validation.study, name="learning-study"),
    path("references/", validation.import_references, name="learning-references"),
    path("references/remove/", validation.remove_references, name="learning-references-remove"),
    path("pin/", overview.pin, name="bundle-pin"),
    path("unpin/", overview.unpin, name="bundle-unpin"),
    path("checks/", checks.queue, name="field-checks"),
    path("checks/open/", checks.open_next, name="field-check-open"),
    path("checks/of/<int:pk>/", checks.offer, name="field-check-offer"),
    path("checks/of/<int:pk>/open/", checks.open_next, name="field-check-open-slide"),
    path("checks/<int:pk>/done/", checks.done, name="field-check-done"),
    path("buffer/", buffer.page, name="buffer"),
    path("runs/", runs.start, name="run-start"),
    path("runs/<int:pk>/", runs.page, name="run"),
    path("runs/<int:pk>/progress/", runs.progress, name="run-progress"),
    path("runs/<int:pk>/cancel/", runs.cancel, name="run-cancel"),
    path("runs/<int:pk>/override/", runs.override, name="run-override"),
    path("report/", report.page, name="learning-report"),
    path("report.json", report.as_json, name="learning-report-json"),
    path("report.csv", report.as_csv, name="learning-report-csv"),
    path("settings/", policies.of_site, name="learning-settings"),
]

urlpatterns = [
    path("sites/<str:code>/learning/", include(site)),
    path("network/learning/", policies.of_network, name="network-learning"),
    path("network/learning/<int:pk>/roll-back/", policies.roll_back, name="bundle-roll-back"),
]
