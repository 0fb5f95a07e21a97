"""TLS for both directions: contexts that follow their files, and the record layer."""

import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple, NoReturn, TypeVar

from sidecar.core.specs import ClientTls, ServerTls
from sidecar.credentials.certificate import read_certificate
from sidecar.credentials.names import host_names, is_for
from sidecar.credentials.rotation import File, FileError, Rotating
from sidecar.parsing.text import decode, quote
from sidecar.process.memfd import memory_file

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_END = re.compile(r"-----END [A-Z0-9 ]+-----")
_KEY = re.compile(r"-----BEGIN ([A-Z ]*PRIVATE KEY)-----(?:[^-]|-(?!-))+-----END \1-----")

MAX_ROOTS_BYTES = 2 * 1024 * 1024
"""About 1,400 public roots, or ten times a system's store."""
MAX_IDENTITY_BYTES = 256 * 1024
"""For a chain or a key, with room for a file that also holds a system's roots."""
_ROOTS = ("tls-ca-cert", "listen-tls-client-ca")

T = TypeVar("T")


class ClientContext(NamedTuple):
    context: ssl.SSLContext
    expires: float | None
    """When the sidecar's certificate chain stops being valid, in Unix time. None without one."""
    objection: Callable[[ssl.SSLObject, str], str | None] | None = None
    """What is wrong with the identity of a verified peer, given the server name."""
    is_spiffe: bool = False


def bare_client(alpn: str | None) -> ssl.SSLContext:
    # Not create_default_context: its strictness differs between Python versions.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.check_hostname = False  # see `ClientContext.objection`
    if alpn:
        context.set_alpn_protocols([alpn])
    return context


def client_context(spec: ClientTls, alpn: str | None) -> Rotating[ClientContext]:
    def build(files: Mapping[str, File]) -> ClientContext:
        context = bare_client(alpn)
        if "tls-ca-cert" in files:
            _trust(context, files["tls-ca-cert"])
        elif spec.verify:
            context.load_default_certs()
        if not spec.verify:
            context.verify_mode = ssl.CERT_NONE
        expires = None
        if "tls-client-cert" in files:
            expires = identify(context, files["tls-client-cert"], files["tls-client-key"])
        return ClientContext(context, expires, _wrong_name if spec.verify else None)

    paths = {
        "tls-ca-cert": spec.ca_cert,
        "tls-client-cert": spec.client_cert,
        "tls-client-key": spec.client_key,
    }
    return _following(paths, build)


def server_context(spec: ServerTls) -> Rotating[ssl.SSLContext]:
    def build(files: Mapping[str, File]) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.num_tickets = 0  # probers do not resume sessions
        identify(context, files["listen-tls-cert"], files["listen-tls-key"])
        if "listen-tls-client-ca" in files:
            _trust(context, files["listen-tls-client-ca"])
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    paths = {
        "listen-tls-cert": spec.cert,
        "listen-tls-key": spec.key,
        "listen-tls-client-ca": spec.client_ca,
    }
    return _following(paths, build)


def _wrong_name(session: ssl.SSLObject, name: str) -> str | None:
    certificate = session.getpeercert() or {}
    if is_for(certificate, name):
        return None
    return f"it is not valid for {name}; it names {', '.join(host_names(certificate)) or 'no host'}"


def _following(
    paths: Mapping[str, str | None], build: Callable[[Mapping[str, File]], T]
) -> Rotating[T]:
    files = [
        File(setting, path, max_bytes=MAX_ROOTS_BYTES if setting in _ROOTS else MAX_IDENTITY_BYTES)
        for setting, path in paths.items()
        if path
    ]
    return Rotating(files, build, _vet)


def _vet(file: File) -> None:
    if file.setting.endswith("-key"):
        _key(file)
    else:
        _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), file)


def _pem(file: File) -> str:
    try:
        text = decode(file.data)
    except ValueError:
        raise file.error("is not PEM text; convert a DER or PKCS#12 file with openssl") from None
    if not text.strip():
        raise file.error("is empty")
    if text.count("-----BEGIN") != len(_END.findall(text)):
        raise file.error("is not valid PEM: it is cut off")
    return "\n".join(line.strip() for line in text.splitlines())


def _certificates(file: File) -> list[str]:
    blocks: list[str] = _CERTIFICATE.findall(_pem(file))
    if not blocks:
        raise file.error("holds no PEM certificate")
    return blocks


def _key(file: File) -> str:
    if (private := _KEY.search(_pem(file))) is None:
        raise file.error("holds no PEM private key")
    return private[0]


def _trust(context: ssl.SSLContext, file: File) -> None:
    blocks = _certificates(file)
    try:
        # Not as `cadata`: to parse that, the ssl module keeps the GIL, and so stops the loop.
        with _as_path(blocks) as path:
            context.load_verify_locations(path)
    except ssl.SSLError:
        raise file.error("holds a damaged PEM certificate") from None


@contextmanager
def _as_path(blocks: list[str]) -> Iterator[str]:
    """The very PEM blocks that were read, as a file in memory."""
    with open(memory_file("tls"), "w", encoding="utf-8") as memory:
        memory.write("\n".join([*blocks, ""]))
        memory.flush()
        yield f"/proc/self/fd/{memory.fileno()}"


def identify(context: ssl.SSLContext, cert: File, key: File) -> float:
    """Load a certificate chain and its key. Returns when the chain expires."""
    chain = _certificates(cert)

    def refuse_passphrase() -> NoReturn:
        raise key.error("is encrypted; give a key with no passphrase")

    with _as_path([*chain, _key(key)]) as path:
        try:
            context.load_cert_chain(path, None, refuse_passphrase)
        except ssl.SSLError as error:
            raise _identity_error(str(error.reason), cert, key) from None
    try:
        ends = [read_certificate(ssl.PEM_cert_to_DER_cert(block)).not_after for block in chain]
    except ValueError:
        raise cert.error("holds a damaged PEM certificate") from None
    return min(ends).timestamp()


def _identity_error(reason: str, cert: File, key: File) -> FileError:
    if "MISMATCH" in reason or reason == "NO_CERTIFICATE_ASSIGNED":
        return key.error(f"does not match the certificate in {quote(cert.path, 1000)}")
    if "TOO_" in reason:
        return cert.error(f"is too weak for OpenSSL ({reason}); issue a stronger one")
    return key.error("holds a damaged PEM private key")


class TlsLayer:
    """TLS with no I/O of its own: the caller carries the bytes.

    asyncio's TLS transport takes 256 KiB for each connection, and cannot start on bytes that
    were already read, as they are after a PROXY header.
    """

    def __init__(self, context: ssl.SSLContext, server_name: str | None = None) -> None:
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.session = context.wrap_bio(
            self._incoming,
            self._outgoing,
            server_side=server_name is None,
            server_hostname=server_name,
        )
        self.established = False
        self.closed = False

    def decrypt(self, data: bytes) -> bytes:
        """Take bytes from the peer, and return any plain text. Raises ssl.SSLError."""
        self._incoming.write(data)
        plain = b""
        try:
            if not self.established:
                self.session.do_handshake()
                self.established = True
            while chunk := self.session.read(16384):
                plain += chunk
            self.closed = True
        except ssl.SSLWantReadError:
            pass
        return plain

    def encrypt(self, plain: bytes = b"", *, last: bool = False) -> bytes:
        """The bytes to send for `plain`, after any that the handshake still owes."""
        if plain:
            self.session.write(plain)
        if last:
            with suppress(ssl.SSLError):  # it would wait for the peer's goodbye
                self.session.unwrap()
        return self._outgoing.read()
