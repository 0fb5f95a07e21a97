"""A TLS context that presents the SVID, and accepts only the right one from the app."""

import asyncio
import re
import ssl
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from sidecar.credentials.certificate import read_certificate, split_chain
from sidecar.credentials.rotation import PATIENCE, File
from sidecar.credentials.spiffe.workload import Svid, Workload, domain_of
from sidecar.credentials.tls import ClientContext, bare_client, identify
from sidecar.process.single_flight import SingleFlightThread

_BUILD_PATIENCE = 1.0
_ID_WITH_A_PATH = re.compile(r"spiffe://[^/?#]+(/[^/?#]+)+")


class _Built(NamedTuple):
    svid: Svid | None = None
    context: ClientContext | None = None
    flaw: str | None = None


class Identity:
    """Follows the agent as `Rotating` follows files."""

    def __init__(self, workload: Workload, app_id: str | None, alpn: str | None) -> None:
        self.settings = ["spiffe"]
        self._workload, self._app_id, self._alpn = workload, app_id, alpn
        self._built = _Built()
        self._building = SingleFlightThread(self._build)

    @property
    def value(self) -> ClientContext | None:
        return None if self._workload.svid is None else self._built.context

    @property
    def problems(self) -> dict[str, str]:
        return {"spiffe": self.why_unusable()} if not self.value or self._workload.problem else {}

    def why_unusable(self) -> str:
        return (
            self._workload.problem or self._built.flaw or "spiffe: the agent has not answered yet"
        )

    async def refresh(self, patience: float = PATIENCE, *, quiet: bool = False) -> None:
        self._workload.start()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._workload.answered.wait()
        svid = self._workload.svid
        if svid is not None and svid != self._built.svid:
            with suppress(OSError):  # it goes on in its thread, or is tried again next time
                await self._building(svid, patience=_BUILD_PATIENCE)

    def contexts(self) -> list[ClientContext]:
        """One for each trust domain."""
        svid = self._workload.svid
        return [self._context(svid, domain) for domain in svid.bundles] if svid else []

    def _build(self, svid: Svid) -> None:
        """In a thread, since each root takes about a millisecond."""
        try:
            self._built = _Built(svid, self._context(svid, domain_of(self._app_id or svid.domain)))
        except (ValueError, ssl.SSLError) as error:
            self._built = _Built(svid, flaw=f"spiffe: the agent's answer cannot be used: {error}")

    def _context(self, svid: Svid, domain: str) -> ClientContext:
        """It trusts one domain's roots. With all in one store, any could sign the app's ID."""
        context = bare_client(self._alpn)
        # With no roots, every peer is refused. They go one by one, as each load holds the GIL.
        for root in split_chain(svid.bundles.get(domain, b"")):
            context.load_verify_locations(cadata=root)
        chain = "".join(map(ssl.DER_cert_to_PEM_cert, split_chain(svid.chain)))
        key = ssl.DER_cert_to_PEM_cert(svid.key).replace("CERTIFICATE-----", "PRIVATE KEY-----")
        files = File("spiffe", "SVID", chain.encode()), File("spiffe", "key", key.encode())
        objection = partial(self._objection, domain)
        return ClientContext(context, identify(context, *files), objection, is_spiffe=True)

    def _objection(self, domain: str, session: ssl.SSLObject, server_name: str) -> str | None:
        names = (session.getpeercert() or {}).get("subjectAltName", ())
        ids = [str(name[1]) for name in names if name[0] == "URI"]
        if len(ids) != 1 or not _ID_WITH_A_PATH.fullmatch(ids[0]):
            return "it must have exactly one URI name, which is a SPIFFE ID with a path"
        if read_certificate(session.getpeercert(binary_form=True) or b"").is_ca:
            return "it is a CA's certificate"
        if domain_of(ids[0]) != domain or self._app_id not in (None, ids[0]):
            return f"its ID is {ids[0]}"
        return None
