from django.urls import URLPattern, URLResolver, include, path
from rest_framework.routers import SimpleRouter

from diagnosis.referrals import api, views

router = SimpleRouter(use_regex_path=False)
router.register("referrals", api.Sent, "api-referral")
router.register("received-referrals", api.Received, "api-received-referral")

received = [
    path("", views.opinion, name="referral-opinion"),
    path("fields/<int:field_id>/", views.photo, {"small": False}, name="referral-photo"),
    path("fields/<int:field_id>/preview/", views.photo, {"small": True}, name="referral-preview"),
    path("fields/<int:field_id>/cells/<slug:key>/", views.cell, name="referral-cell"),
]

of_site: list[URLPattern | URLResolver] = [
    path("slides/<int:pk>/refer/", views.refer, name="slide-refer"),
    path("referrals/", views.overview, name="referrals"),
    path("referrals/<int:pk>/withdraw/", views.withdraw, name="referral-withdraw"),
    path("referrals/<int:pk>/read/", views.mark_read, name="referral-read"),
    path("referrals/received/<int:pk>/", include(received)),
]

urlpatterns = [
    path("sites/<str:code>/", include(of_site)),
    path("api/v1/", include(router.urls)),
]
