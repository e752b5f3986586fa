from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from django.views.i18n import set_language

from labsite.views import health

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("language/", login_not_required(set_language), name="set-language"),
    path(
        "sign-in/",
        auth_views.LoginView.as_view(template_name="labsite/sign_in.html"),
        name="sign-in",
    ),
    path("sign-out/", auth_views.LogoutView.as_view(), name="sign-out"),
    path("api/v1/", include("diagnosis.api.urls")),
    path("", include("diagnosis.urls")),
]
