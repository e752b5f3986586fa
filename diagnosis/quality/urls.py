from django.urls import include, path

from diagnosis.quality import views

pages = [
    path("", views.front, name="quality"),
    path("cross-checks/", views.cross_check_list, name="cross-checks"),
    path("cross-checks/start/", views.start_cross_check, name="cross-check-start"),
    path("cross-checks/give-back/", views.give_back_cross_check, name="cross-check-give-back"),
    path("cross-checks/<int:pk>/", views.cross_check_done, name="cross-check-done"),
    path("practice/", views.practice_home, name="practice"),
    path("practice/start/", views.start_practice, name="practice-start"),
    path("practice/abandon/", views.abandon_practice, name="practice-abandon"),
    path("practice/<int:pk>/", views.practice_score, name="practice-score"),
    path("stain-log/", views.stain_entries, name="stain-log"),
    path("fields/<int:pk>/<int:x0>-<int:y0>-<int:x1>-<int:y1>.jpg", views.cell, name="cell-crop"),
]

urlpatterns = [path("sites/<str:code>/quality/", include(pages))]
