import pytest
from django.conf import settings
from django.db import connections
from django.test import Client
from playwright.sync_api import expect

from diagnosis.review import readings


@pytest.fixture
def sit(live_server, browser, monkeypatch):
    """Opens the bench for a person, on a server that shares the test's database."""
    # Playwright's event loop runs in this thread, although the test never awaits.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")

    def open_bench(page, user, slide=None, reading=None):
        client = Client()
        client.force_login(user)
        name = settings.SESSION_COOKIE_NAME
        cookie = {"name": name, "value": client.cookies[name].value, "url": live_server.url}
        page.context.add_cookies([cookie])
        reading = reading or readings.open_slide(slide, user)
        page.goto(f"{live_server.url}/sites/{reading.site.code}/queue/readings/{reading.pk}/")
        expect(page.locator("#save-state")).to_have_class("saved")
        return reading

    yield open_bench
    for context in browser.contexts:
        context.close()
    connections.close_all()
