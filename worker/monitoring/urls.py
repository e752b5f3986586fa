from django.urls import path

from worker.monitoring import views

urlpatterns = [
    path("metrics", views.scrape, name="metrics"),
    path("network/status/", views.network_status, name="network-status"),
    path("sites/<str:code>/admin/status/", views.site_status, name="site-status"),
]
