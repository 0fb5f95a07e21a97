"""Throwaway certificate authorities, good and bad certificates, and Secret-style volumes."""

import ipaddress
import itertools
import os
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_serial = itertools.count(1)


class Identity(NamedTuple):
    cert: Path
    key: Path

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self)
        return context


class Authority:
    def __init__(self, directory):
        self._directory = Path(directory)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"test CA {next(_serial)}")
        builder = _builder(self._name, self._name, self._key, (-2, 30), ca=True)
        self.cert = self._write(builder, self._key, self._key).cert

    def issue(
        self,
        names=("localhost", "127.0.0.1"),
        days=(-1, 10),
        self_signed=False,
        ca=False,
        common_name=None,
    ):
        """For a server or a client, valid between two days counted from today."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _name(common_name or f"leaf {next(_serial)}")
        builder = _builder(subject, subject if self_signed else self._name, key, days, ca=ca)
        if names:
            alternatives = x509.SubjectAlternativeName(map(_alternative, names))
            builder = builder.add_extension(alternatives, critical=False)
        return self._write(builder, key, key if self_signed else self._key)

    def server(self, mutual=False, **options):
        """The `tls` of an `App`."""
        return self.issue(**options)._asdict() | ({"client_ca": self.cert} if mutual else {})

    def client_flags(self, identity=None):
        """The sidecar's flags for mTLS to an app of this authority."""
        cert, key = identity or self.issue()
        return ["--tls-ca-cert", self.cert, "--tls-client-cert", cert, "--tls-client-key", key]

    def _write(self, builder, key, signer):
        stem = self._directory / str(next(_serial))
        identity = Identity(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        pem = serialization.Encoding.PEM
        identity.cert.write_bytes(builder.sign(signer, hashes.SHA256()).public_bytes(pem))
        identity.key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return identity


def publish_secret(mount, files):
    """Replace the files under `mount` all at once, by the kubelet's symlink swap."""
    version = mount / f"..{next(_serial)}"
    version.mkdir(parents=True)
    for name, content in files.items():
        (version / name).write_bytes(content.read_bytes() if isinstance(content, Path) else content)
        if not (mount / name).is_symlink():
            (mount / name).symlink_to(f"..data/{name}")
    (mount / "..data_tmp").symlink_to(version.name)
    os.replace(mount / "..data_tmp", mount / "..data")


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _alternative(name):
    if "://" in name:
        return x509.UniformResourceIdentifier(name)
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _builder(subject, issuer, key, days, ca):
    start, end = (datetime.now(UTC) + timedelta(days=each) for each in days)
    usage = x509.KeyUsage(True, False, False, False, False, ca, ca, False, False)
    return (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), start, end
        )
        .add_extension(x509.BasicConstraints(ca=ca, path_length=None), critical=True)
        .add_extension(usage, critical=True)
    )
