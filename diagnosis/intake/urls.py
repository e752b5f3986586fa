from django.urls import include, path

from diagnosis.intake.paper import views as paper
from diagnosis.intake.views import corrections, photo, requests, slides, today

of_site = [
    path("today/", today.page, name="today"),
    path("paper/", paper.grid, name="paper"),
    path("requests/new/", requests.new, name="new-request"),
    path("requests/new/suggestions/", requests.suggestions, name="request-suggestions"),
    path("slides/", slides.index, name="slides"),
    path("slides/<int:pk>/", slides.detail, name="slide"),
    path("slides/<int:pk>/details/", slides.edit, name="slide-edit"),
    path("slides/<int:pk>/label/", requests.label, name="slide-label"),
    path("slides/<int:pk>/rapid-test/", requests.rapid_test, name="slide-rapid-test"),
    path("slides/<int:pk>/move/", corrections.move_slide, name="slide-move"),
    path("slides/<int:pk>/void/", corrections.void, name="slide-void"),
    path("slides/<int:pk>/withdraw/", corrections.withdraw, name="slide-withdraw"),
    path("slides/<int:pk>/restore/", corrections.restore, name="slide-restore"),
    path("slides/fields/<int:pk>/", photo.page, name="field"),
    path("slides/fields/<int:pk>/film/", photo.change_film, name="field-film"),
    path("slides/fields/<int:pk>/retry/", corrections.retry, name="field-retry"),
    path("slides/fields/<int:pk>/move/", corrections.move_field, name="field-move"),
]

urlpatterns = [path("sites/<str:code>/", include(of_site))]
