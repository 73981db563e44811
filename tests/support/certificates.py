"""A private certificate authority, like that of a company whose proxy inspects TLS."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


class PrivateAuthority:
    """Its certificates name no revocation service, so a client has nobody to ask about them."""

    def __init__(self, folder):
        self._key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self.bundle = folder / "authority.pem"
        """The file that a client has to trust."""
        self.bundle.write_bytes(self._issue("Authority", self._key, x509.BasicConstraints(ca=True, path_length=None)))
        loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("localhost")])
        secret = server_key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / "server.pem").write_bytes(self._issue("Server", server_key, loopback) + secret)
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server_context.load_cert_chain(folder / "server.pem")

    def _issue(self, name, key, extension):
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("Authority", name))
        now, day = datetime.now(UTC), timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        return builder.add_extension(extension, critical=True).sign(self._key, hashes.SHA256()).public_bytes(_PEM)
