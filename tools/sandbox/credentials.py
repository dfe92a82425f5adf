"""Certificates and kubeconfigs. Elliptic keys, because RSA ones take long to generate."""

import base64
import datetime
import ipaddress
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .settings import Layout, write_json, write_private


class Authority:
    def __init__(self, cert: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> None:
        self._cert = cert
        self._key = key

    @classmethod
    def create(cls, name: str, cert_file: Path, key_file: Path) -> "Authority":
        key = _new_key()
        subject = _subject(name)
        usage = x509.KeyUsage(
            digital_signature=True,
            key_cert_sign=True,
            crl_sign=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        cert = (
            _builder(subject, subject, key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)
            .sign(key, hashes.SHA256())
        )
        write_private(cert_file, cert.public_bytes(serialization.Encoding.PEM))
        write_private(key_file, _pem(key))
        return cls(cert, key)

    @classmethod
    def load(cls, cert_file: Path, key_file: Path) -> "Authority":
        key = serialization.load_pem_private_key(key_file.read_bytes(), password=None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return cls(x509.load_pem_x509_certificate(cert_file.read_bytes()), key)

    def issue(self, name: str, groups: Sequence[str] = ()) -> tuple[bytes, bytes]:
        """Return a certificate and its key, good for a client and for a server on loopback."""
        key = _new_key()
        hosts = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        cert = (
            _builder(_subject(name, groups), self._cert.subject, key)
            .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        return cert.public_bytes(serialization.Encoding.PEM), _pem(key)

    def issue_to(self, name: str, cert_file: Path, key_file: Path) -> None:
        cert, key = self.issue(name)
        write_private(cert_file, cert)
        write_private(key_file, key)


def write_signing_key(path: Path) -> Path:
    return write_private(path, _pem(_new_key()))


def write_kubeconfig(path: Path, server: str, ca_file: Path | None, user: str, credential: dict[str, str]) -> Path:
    cluster = {"server": server}
    if ca_file:
        cluster["certificate-authority-data"] = encode(ca_file.read_bytes())
    return write_json(
        path,
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": credential}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "current-context": "sandbox",
        },
    )


def client_certificate(layout: Layout, user: str, groups: Sequence[str]) -> dict[str, str]:
    """Return a kubeconfig's credential for any user."""
    cert, key = Authority.load(layout.ca_cert, layout.ca_key).issue(user, groups)
    return {"client-certificate-data": encode(cert), "client-key-data": encode(key)}


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )


def _subject(name: str, groups: Sequence[str] = ()) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _builder(subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=365))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )
