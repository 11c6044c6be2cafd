"""Stands in for a company's network: HTTPS on loopback, a private authority and a password."""

import ipaddress
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from buildctl.core import http
from tests import support

USER = "staff"
PASSWORD = "c0mpany/p@ss-Wq7"


def with_login(url, password=PASSWORD):
    """Return the URL with the login in it."""
    return url.replace("://", f"://{USER}:{quote(password, safe='')}@")


def make_authority(folder):
    """Write an authority as authority/ca.pem, and a key and certificate for loopback."""
    authority_key = ec.generate_private_key(ec.SECP256R1())
    server_key = ec.generate_private_key(ec.SECP256R1())
    may_sign = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = _certificate(
        "Company", authority_key, authority_key, x509.BasicConstraints(True, None), may_sign
    )
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    server = _certificate("Mirror", server_key, authority_key, loopback)
    key = server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return support.write(folder, {"authority/ca.pem": authority, "server.pem": server + key})


def _certificate(name, key, signer, *extensions):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=Company"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=1),
    )
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    )
    for extension in (*extensions, *identifiers):
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
    return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)


@contextmanager
def serving(folder, content_of, needs_login=True):
    """Serve with the certificate in the folder. `content_of` gives a path's bytes, or None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            expected = http.basic_authorization(USER, PASSWORD)
            if needs_login and self.headers["Authorization"] != expected:
                self.send_error(401)
                return
            content = content_of(self.path)
            if content is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "a/b")
            self.send_header("Content-Length", len(content))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        # rattler opens many connections at once.
        server.request_queue_size = 128
        server.server_bind()
        server.server_activate()
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
