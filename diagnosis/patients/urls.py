from django.urls import include, path

from diagnosis.patients import views

pages = [
    path("", views.patient_list, name="patients"),
    path("<int:pk>/", views.patient, name="patient"),
    path("<int:pk>/details/", views.edit, name="patient-edit"),
    path("<int:pk>/erase/", views.erase, name="patient-erase"),
    path("repeats/", views.repeat_list, name="repeats"),
    path("repeats/notice/", views.repeat_notice, name="repeat-notice"),
    path("repeats/<int:pk>/dismiss/", views.dismiss_repeat, name="repeat-dismiss"),
]

urlpatterns = [path("sites/<str:code>/patients/", include(pages))]
