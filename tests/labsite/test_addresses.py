"""The address for phones, on a network that is made up."""

import socket
from datetime import timedelta
from io import StringIO
from types import SimpleNamespace

import psutil
import pytest
from django.utils import timezone

from labsite import addresses, home
from labsite.https import certificates
from labsite.management.commands import up
from labsite.processes.supervisor import Supervisor


@pytest.fixture
def network(monkeypatch, settings, tmp_path):
    """Each interface's address."""
    settings.SMEARLAB_HOME, found = tmp_path, {"lo": "127.0.0.1"}

    def interfaces():
        return {k: [SimpleNamespace(family=socket.AF_INET, address=v)] for k, v in found.items()}

    monkeypatch.setattr(psutil, "net_if_addrs", interfaces)
    monkeypatch.setattr(
        psutil, "net_if_stats", lambda: {k: SimpleNamespace(isup=k != "unplugged") for k in found}
    )
    return found


def test_phones_get_the_routers_network_and_then_keep_their_address(network):
    network |= {"docker": "172.17.0.1", "unplugged": "192.168.9.9", "no router": "169.254.1.1"}
    network["cable"] = "10.0.0.7"
    assert addresses.on_lan() == ["10.0.0.7", "172.17.0.1"]
    addresses.give_to_phones("http://10.0.0.7:8000")
    network["modem"] = "192.168.8.100"
    assert addresses.on_lan()[0] == "10.0.0.7"


def test_an_interface_that_goes_while_it_is_read_stops_nothing(network, monkeypatch):
    def fail():
        raise RuntimeError("GetAdaptersAddresses() syscall failed.")

    monkeypatch.setattr(psutil, "net_if_stats", fail)
    assert addresses.on_lan() == []


def test_up_serves_an_address_that_comes_late_and_the_pages_tell_of_a_change(
    network, admin_client, monkeypatch
):
    restarts, command = [], up.Command(stdout=StringIO())
    command.port, command.on_lan, command.names = 8000, [], []
    command.supervisor = Supervisor([], {})
    command.web = SimpleNamespace(
        kill=lambda: restarts.append(dict(command.supervisor.environment))
    )
    monkeypatch.setattr(up, "LOOK_EVERY_SECONDS", 0)

    def pages_after(**changes):
        network.update(changes)
        command.follow_network()
        pages = ("admin/status", "today")
        return [admin_client.get(f"/sites/kisumu/{page}/").text for page in pages]

    assert "There is none" in pages_after()[0]
    status, today = pages_after(wifi="192.168.1.5")
    assert ("//192.168.1.5:" in status, "changed" in status + today) == (True, False)
    pages_after(wifi="169.254.1.1")  # The router is off for a while.
    pages_after(wifi="192.168.1.5")
    assert [each["SMEARLAB_HOSTS"].split(",")[-1] for each in restarts] == ["192.168.1.5"]

    status, today = pages_after(wifi="192.168.1.9")
    assert len(restarts) == 2
    assert all(words in status for words in ("//192.168.1.9:", "It changed", "//192.168.1.5:"))
    assert "address has changed" in today
    later = timezone.now() + timedelta(days=8)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert not addresses.for_phones().has_just_changed


def test_the_certificate_follows_the_address(network, admin_client, settings, monkeypatch):
    printed, covered = StringIO(), []
    command = up.Command(stdout=printed)
    command.port, command.on_lan, command.names = 8000, [], []
    command.https_port = settings.SMEARLAB_HTTPS_PORT = 8443
    command.supervisor = Supervisor([], {})
    command.web = SimpleNamespace(kill=lambda: covered.append(certificates.covers(network["wifi"])))
    monkeypatch.setattr(up, "LOOK_EVERY_SECONDS", 0)
    monkeypatch.setattr(up.connections, "close_all", lambda: None)
    for network["wifi"] in ("192.168.1.5", "10.0.0.9", "203.0.113.7"):
        command.follow_network()
    assert covered == [True, True, False]
    assert "cannot cover 203.0.113.7" in printed.getvalue()
    assert home.last_address(settings.SMEARLAB_HOME) == "http://localhost:8000"
    status = admin_client.get("/sites/kisumu/admin/status/", headers={"Host": "localhost"}).text
    assert all(words in status for words in ("https://10.0.0.9:8443", "Set up a phone"))
    here = admin_client.get("/trust/", headers={"Host": "localhost"}).text
    assert "http://10.0.0.9:8000/trust/" in here
