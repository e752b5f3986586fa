from django.urls import path

from diagnosis.printing import views

urlpatterns = [path("sites/<str:code>/results/<int:pk>.pdf", views.result_pdf, name="result-pdf")]
