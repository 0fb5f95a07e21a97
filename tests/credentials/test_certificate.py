import ssl

import pytest
from cryptography import x509

from sidecar.credentials.certificate import read_certificate


@pytest.mark.parametrize("names", [(), ("a.example", "*.b.example", "10.1.2.3", "::1")])
@pytest.mark.parametrize("days", [(-1, 10), (-20_000, 20_000)], ids=["short", "both-time-formats"])
def test_it_agrees_with_a_full_x509_library(ca, names, days):
    pem = ca.issue(names, days).cert.read_text()
    theirs = x509.load_pem_x509_certificate(pem.encode())
    ours = read_certificate(ssl.PEM_cert_to_DER_cert(pem))
    assert ours[:4] == (theirs.not_valid_before_utc, theirs.not_valid_after_utc, names, False)
    common_names = theirs.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    assert ours.common_names == (() if names else tuple(each.value for each in common_names))


@pytest.mark.parametrize("data", [b"", b"\x30", b"\x30\x02\x30\x00", b"plain text"])
def test_what_is_not_a_certificate_is_a_value_error(data):
    with pytest.raises(ValueError):  # noqa: PT011
        read_certificate(data)
