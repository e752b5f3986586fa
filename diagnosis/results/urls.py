from django.urls import include, path

from diagnosis.results import views

of_site = [
    path("slides/<int:pk>/amend/", views.amend, name="slide-amend"),
    path("slides/<int:pk>/keep-result/", views.call_off, name="slide-call-off"),
    path("slides/results/<int:pk>/", views.detail, name="result"),
    path("slides/results/<int:pk>/cells/<int:index>.jpg", views.example, name="result-example"),
    path("results/<int:pk>.pdf", views.result_pdf, name="result-pdf"),
]

urlpatterns = [path("sites/<str:code>/", include(of_site))]
