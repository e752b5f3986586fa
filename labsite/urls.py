from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path
from django.views.i18n import set_language

from labsite.accounts.forms import SignInForm
from labsite.accounts.views import account, entry, site_people
from labsite.https import views as https
from labsite.views import clock, health, site_settings

sign_in = LoginView.as_view(template_name="labsite/sign_in.html", authentication_form=SignInForm)

site_admin = [
    path("", site_people.overview, name="site-people"),
    path("people/new/", site_people.add, name="site-add-person"),
    path("people/<int:user_id>/", site_people.person, name="site-person"),
    path("people/<int:user_id>/remove/", site_people.remove, name="site-remove-person"),
    path("people/<int:user_id>/back/", site_people.bring_back, name="site-bring-back"),
    path("people/<int:user_id>/link/", site_people.password_link, name="site-password-link"),
    path("tokens/<int:token_id>/revoke/", site_people.revoke_token, name="site-revoke-token"),
    path("settings/", site_settings.edit, name="site-settings"),
]

urlpatterns = [
    path("healthz", health.healthz, name="healthz"),
    path("language/", login_not_required(set_language), name="set-language"),
    path("trust/", https.trust, name="trust"),
    path("trust/smearlab.crt", https.certificate, name="trust-certificate"),
    path("sign-in/", sign_in, name="sign-in"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("setup/<str:secret>/", entry.setup, name="setup"),
    path("password/<str:secret>/", entry.set_password, name="set-password"),
    path("account/", account.account, name="account"),
    path("account/name/", account.change_name, name="change-name"),
    path("account/password/", account.change_password, name="change-password"),
    path("account/tokens/<int:token_id>/revoke/", account.revoke_token, name="revoke-token"),
    path("network/", site_settings.network, name="network"),
    path("sites/<str:code>/admin/", include(site_admin)),
    path("sites/<str:code>/clock/", clock.page, name="clock"),
    path("api/v1/", include("diagnosis.api.urls")),
    path("", include("diagnosis.history.urls")),
    path("", include("diagnosis.referrals.urls")),
    # Before diagnosis, which answers for every unknown address under api/.
    path("", include("xai.urls")),
    path("", include("diagnosis.urls")),
    path("", include("continual.urls")),
    path("", include("worker.backups.urls")),
    path("", include("worker.monitoring.urls")),
]
