"""This computer's addresses on the local network, and the one that phones were given."""

import socket
from contextlib import suppress
from datetime import datetime, timedelta
from ipaddress import IPv4Address
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel

from labsite import home

THIS_COMPUTER = ("localhost", "127.0.0.1", "::1")
NEWS_FOR = timedelta(days=7)
# Routers mostly give out the first of these. Containers and virtual machines mostly take 172.x.
LIKELIEST = ("192.168.", "10.")


class PhoneAddress(BaseModel):
    url: str
    # The page that sets a phone up, where `url` has the lab's own certificate.
    trust_url: str = ""
    earlier_url: str = ""
    since: datetime | None = None

    @property
    def has_just_changed(self) -> bool:
        return bool(self.earlier_url and self.since and timezone.now() - self.since < NEWS_FOR)


def on_lan() -> list[str]:
    """List the addresses. First comes the one that phones have, or else the likeliest for them."""
    try:
        interfaces, stats = psutil.net_if_addrs(), psutil.net_if_stats()
    except (OSError, RuntimeError):  # An interface went away while they were being read.
        return []
    connected = {name for name, each in stats.items() if each.isup}
    found = [
        IPv4Address(each.address)
        for name, addresses in interfaces.items()
        for each in addresses
        if each.family == socket.AF_INET and name in connected
    ]
    given = _given()
    preferred = urlsplit(given.url).hostname if given else None
    return sorted(
        (str(each) for each in found if not each.is_loopback and not each.is_link_local),
        key=lambda each: (
            each != preferred,
            each.endswith(".1"),  # The computer is then the router, as of a virtual network.
            [not each.startswith(start) for start in LIKELIEST],
        ),
    )


def give_to_phones(url: str, trust_url: str = "") -> None:
    new = given = _given()
    if new is None or new.url != url:
        new = PhoneAddress(url=url, earlier_url=given.url if given else "", since=timezone.now())
    if (new := new.model_copy(update={"trust_url": trust_url})) != given:
        with suppress(OSError):  # A full disk must not keep Smearlab from starting.
            _path().write_text(new.model_dump_json())


def for_phones() -> PhoneAddress | None:
    """None while only this computer can reach Smearlab."""
    if settings.SMEARLAB_HTTPS_PORT:
        return given if (given := _given()) and given.trust_url else None
    url = settings.SMEARLAB_URL or home.last_address(settings.SMEARLAB_HOME)
    if urlsplit(url).hostname in THIS_COMPUTER:
        return None
    given = _given()
    return given if given and given.url == url else PhoneAddress(url=url)


def _given() -> PhoneAddress | None:
    try:
        return PhoneAddress.model_validate_json(_path().read_bytes())
    except (FileNotFoundError, ValueError):  # A power cut may leave it empty.
        return None


def _path() -> Path:
    return settings.SMEARLAB_HOME / "phone-address.json"
