"""The lab's certificate authority, which phones trust once, and the certificate that it signs.

The server's certificate names only this computer, and is made again when an address changes. So
that phones need not be set up again then, the authority may sign for any private address. It can
sign for no site on the internet, even if its key is stolen.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from django.conf import settings

from labsite import private_files

# The last is shared address space, which some routers give out.
PRIVATE = ("127.0.0.0/8", "::1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")
HOST_NAME = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
# Fixed, so that a wrong clock on the first day cannot spoil it.
AUTHORITY_LIFE = (datetime(2020, 1, 1, tzinfo=UTC), datetime(2070, 1, 1, tzinfo=UTC))
# Apple's devices refuse a certificate that lasts over 825 days. A phone's clock may be behind.
BACKDATED, LIFE, RENEW_WITHIN = (timedelta(days=days) for days in (30, 820, 365))

Host = x509.DNSName | x509.IPAddress


class _Signed(NamedTuple):
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey


def folder() -> Path:
    return Path(settings.SMEARLAB_HOME, "https")


def authority_file() -> Path:
    """The authority's certificate without its key, for others to trust."""
    return folder() / "smearlab.crt"


def authority_key_file() -> Path:
    """The authority's certificate and key. The other files can be made again from it."""
    return folder() / "authority.pem"


def server_file() -> Path:
    """The server's certificate and key."""
    return folder() / "server.pem"


def describe_authority() -> tuple[str, str]:
    """Its name and its SHA-256 fingerprint, as a phone shows them."""
    authority = x509.load_pem_x509_certificate(authority_file().read_bytes())
    (name,) = authority.subject
    return str(name.value), authority.fingerprint(hashes.SHA256()).hex(" ").upper()


def covers(host: str) -> bool:
    server = _read(server_file())
    return server is not None and bool(_hosts([host]) & _named_in(server.certificate))


def issue(hosts: Iterable[str], now: datetime, *, is_clock_right: bool = True) -> bool:
    """Make sure of a certificate for those of `hosts` that the authority may sign for.

    Returns whether it is a new one. While the clock is in doubt, it keeps the old one's dates.
    """
    wanted = _hosts(hosts)
    authority = _read(authority_key_file()) or _create_authority(wanted)
    public = authority.certificate.public_bytes(pem.Encoding.PEM)
    if not authority_file().exists() or authority_file().read_bytes() != public:
        _write(authority_file(), public)
    wanted = {host for host in wanted if _may_sign(authority.certificate, host)}
    start = now - BACKDATED
    if (old := _read(server_file())) and old.certificate.issuer == authority.certificate.subject:
        since = old.certificate.not_valid_before_utc
        if not is_clock_right or since <= now <= since + LIFE - RENEW_WITHIN:
            if _named_in(old.certificate) == wanted:
                return False
            start = start if is_clock_right else since
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft("Smearlab server", key, start, start + LIFE, is_authority=False)
        .issuer_name(authority.certificate.subject)
        .add_extension(x509.SubjectAlternativeName(sorted(wanted, key=str)), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()), False
        )
    )
    _save(server_file(), _Signed(certificate.sign(authority.key, hashes.SHA256()), key))
    return True


def _create_authority(hosts: set[Host]) -> _Signed:
    key = ec.generate_private_key(ec.SECP256R1())
    # A phone that trusts two labs must be able to tell them apart.
    mark = x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest[:3].hex().upper()
    name = f"Smearlab {mark}"
    names = sorted(host.value for host in hosts if isinstance(host, x509.DNSName))
    networks = [ip_network(each) for each in PRIVATE]
    addresses = [ip_network(host.value) for host in hosts if isinstance(host, x509.IPAddress)]
    networks += [own for own in addresses if not any(map(own.overlaps, networks))]
    # A name permits all below it, so a computer called "bank" could otherwise sign for x.bank.
    below = [name for name in names if not any(other.endswith(f".{name}") for other in names)]
    constraints = x509.NameConstraints(
        permitted_subtrees=[*map(x509.DNSName, names), *map(x509.IPAddress, networks)],
        excluded_subtrees=[x509.DNSName(f".{name}") for name in below],
    )
    certificate = (
        _draft(name, key, *AUTHORITY_LIFE, is_authority=True)
        .issuer_name(_name(name))
        .add_extension(constraints, critical=True)
    )
    authority = _Signed(certificate.sign(key, hashes.SHA256()), key)
    _save(authority_key_file(), authority)
    return authority


def _draft(
    name: str, key: ec.EllipticCurvePrivateKey, start: datetime, end: datetime, is_authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_name(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _hosts(texts: Iterable[str]) -> set[Host]:
    """Keep the addresses and plain names, without patterns such as `*`."""
    found: set[Host] = set()
    for text in texts:
        try:
            found.add(x509.IPAddress(ip_address(text.strip("[]"))))
        except ValueError:
            if HOST_NAME.fullmatch(text.lower()):
                found.add(x509.DNSName(text.lower()))
    return found


def _named_in(certificate: x509.Certificate) -> set[x509.GeneralName]:
    return set(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)


def _may_sign(authority: x509.Certificate, host: Host) -> bool:
    constraints = authority.extensions.get_extension_for_class(x509.NameConstraints).value
    permitted = constraints.permitted_subtrees or []
    if isinstance(host, x509.DNSName):
        return host in permitted
    networks = (ip_network(each.value) for each in permitted if isinstance(each, x509.IPAddress))
    return any(map(ip_network(host.value).overlaps, networks))


def _read(path: Path) -> _Signed | None:
    with suppress(FileNotFoundError, ValueError):
        data = path.read_bytes()
        key = pem.load_pem_private_key(data, password=None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            return _Signed(x509.load_pem_x509_certificate(data), key)
    return None


def _save(path: Path, signed: _Signed) -> None:
    key = signed.key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    _write(path, signed.certificate.public_bytes(pem.Encoding.PEM) + key)


def _write(path: Path, data: bytes) -> None:
    """Whole or not at all, since every phone must be set up again if the authority is lost."""
    private_files.make_folder(path.parent)
    private_files.write(path, [data])
