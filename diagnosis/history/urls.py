from django.urls import path

from diagnosis.history import api, views

urlpatterns = [
    path("sites/<str:code>/admin/audit/", views.trail, name="site-audit"),
    path("sites/<str:code>/admin/audit.csv", views.trail_csv, name="site-audit-csv"),
    path("sites/<str:code>/slides/<int:pk>/history/", views.slide_history, name="slide-history"),
    path("api/v1/audit/", api.trail, name="api-audit"),
    path("api/v1/audit/csv/", api.trail_csv, name="api-audit-csv"),
    path("api/v1/slides/<int:pk>/history/", api.slide_history, name="api-slide-history"),
]
