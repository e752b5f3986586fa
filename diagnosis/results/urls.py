from django.urls import include, path

from diagnosis.results.pdf import render
from diagnosis.results.views import eyepiece, result, ward

of_site = [
    path("queue/readings/<int:pk>/eyepiece/", eyepiece.page, name="eyepiece"),
    path("queue/readings/<int:pk>/next/", eyepiece.next_slide, name="eyepiece-next"),
    path("queue/readings/<int:pk>/tell/", eyepiece.send_preliminary, name="reading-preliminary"),
    path("slides/<int:pk>/amend/", result.amend, name="slide-amend"),
    path("slides/<int:pk>/keep-result/", result.call_off, name="slide-call-off"),
    path("slides/results/<int:pk>/", result.detail, name="result"),
    path("slides/results/<int:pk>/cells/<int:index>.jpg", result.example, name="result-example"),
    path("results/", ward.index, name="results"),
    path("results/a4.pdf", ward.print_many, {"layout": render.A4}, name="results-a4"),
    path("results/slips.pdf", ward.print_many, {"layout": render.SLIPS}, name="results-slips"),
    path("results/delivered/", ward.mark_delivered, name="results-delivered"),
    path("results/reclassified/", ward.reclassified_list, name="results-reclassified"),
    path("results/<int:pk>.pdf", result.result_pdf, name="result-pdf"),
    path("results/<int:pk>/told/", ward.record_call, name="result-told"),
]

urlpatterns = [path("sites/<str:code>/", include(of_site))]
