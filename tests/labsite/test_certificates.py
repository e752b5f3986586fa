"""The lab's certificates, judged by OpenSSL in a handshake that uses no network."""

import ssl
from contextlib import suppress
from datetime import timedelta

import pytest
from cryptography import x509
from django.utils import timezone

from labsite.https import certificates

HOSTS = ["localhost", "127.0.0.1", "[::1]", "192.168.1.5", "Bank", "Bank.local", "*", "no_name"]
NOW = timezone.now()


@pytest.fixture(autouse=True)
def issued(settings, tmp_path):
    settings.SMEARLAB_HOME = tmp_path
    assert certificates.issue(HOSTS, NOW)


def connect(host):
    client = ssl.create_default_context(cafile=certificates.authority_file())
    client.verify_flags |= ssl.VERIFY_X509_STRICT
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificates.server_file())
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(back, there, server_hostname=host), server.wrap_bio(there, back, True)
    for end in ends * 2:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    assert ends[0].getpeercert()


def life():
    certificate = x509.load_pem_x509_certificate(certificates.server_file().read_bytes())
    return certificate.not_valid_before_utc, certificate.not_valid_after_utc


def test_it_names_this_computer_and_no_other():
    for host in ("localhost", "::1", "192.168.1.5", "bank", "bank.local"):
        connect(host)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        connect("192.168.1.6")


@pytest.mark.parametrize("host", ["example.org", "www.bank", "203.0.113.7", "2001:db8::1"])
def test_the_authority_cannot_vouch_for_the_internet(host, monkeypatch):
    assert not certificates.issue([*HOSTS, host], NOW)
    assert not certificates.covers(host)
    monkeypatch.setattr(certificates, "_may_sign", lambda authority, host: True)
    certificates.issue([host], NOW)
    with pytest.raises(ssl.SSLCertVerificationError, match="subtree violation"):
        connect(host)


def test_phones_stay_set_up_through_a_restart_and_a_new_address():
    trusted = certificates.authority_file().read_bytes()
    assert not certificates.issue(HOSTS, NOW + timedelta(days=100))
    assert certificates.issue(["localhost", "10.4.0.9"], NOW)
    connect("10.4.0.9")
    assert not certificates.covers("192.168.1.5")
    assert certificates.authority_file().read_bytes() == trusted


def test_a_public_address_that_the_computer_had_at_first_is_covered():
    (certificates.folder() / "authority.pem").unlink()
    assert certificates.issue([*HOSTS, "203.0.113.7"], NOW)
    connect("203.0.113.7")


def test_it_is_renewed_in_time_and_is_short_enough_for_an_iphone():
    later = NOW + timedelta(days=500)
    assert certificates.issue(HOSTS, later)
    start, end = life()
    assert start < later < end - timedelta(days=365)
    assert end - start <= timedelta(days=825)


@pytest.mark.parametrize("years", [-17, 20])
def test_a_wrong_clock_does_not_lock_the_phones_out(years):
    wrong = NOW + timedelta(days=365 * years)
    assert not certificates.issue(HOSTS, wrong, is_clock_right=False)
    assert certificates.issue([*HOSTS, "10.0.0.2"], wrong, is_clock_right=False)
    connect("10.0.0.2")
    certificates.issue(HOSTS, wrong)  # The clock was believed, and is then put right.
    assert certificates.issue(HOSTS, NOW)
    connect("localhost")


def test_a_damaged_certificate_is_replaced_and_no_key_is_given_out():
    certificates.server_file().write_bytes(b"")
    assert certificates.issue(HOSTS, NOW)
    connect("localhost")
    assert b"PRIVATE" not in certificates.authority_file().read_bytes()
