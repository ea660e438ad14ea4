"""A real SMTP server on loopback."""

import socket
import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

USER, PASSWORD = "nightly", "s3cret/p@ss"


class Mailbox:
    def __init__(self):
        self.messages, self.logins, self.url = {}, [], ""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages |= dict.fromkeys(envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def authenticate(self, server, session, envelope, mechanism, data):
        self.logins.append((data.login.decode(), data.password.decode()))
        return AuthResult(success=self.logins[-1] == (USER, PASSWORD), handled=False)


@contextmanager
def mail_server(monkeypatch, folder, security="starttls", certified_name="127.0.0.1", trusted=True):
    """Points the settings at the server, with a login. `security` is starttls, tls or none."""
    authority, mailbox = trustme.CA(), Mailbox()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(certified_name).configure_cert(context)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(folder / "authority.pem")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "starttls": {"tls_context": context, "require_starttls": True},
        "tls": {"ssl_context": context, "auth_require_tls": False},
        "none": {"auth_require_tls": False},
    }[security]
    controller = Controller(mailbox, "127.0.0.1", port, authenticator=mailbox.authenticate, **options)
    mailbox.url = f"{'smtps' if security == 'tls' else 'smtp'}://127.0.0.1:{port}"
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "authority.pem"))
    monkeypatch.setenv("CACHELEAK_SMTP_URL", mailbox.url)
    monkeypatch.setenv("CACHELEAK_SMTP_USER", USER)
    monkeypatch.setenv("CACHELEAK_SMTP_PASSWORD", PASSWORD)
    monkeypatch.setenv("CACHELEAK_EMAIL_FROM", "cacheleak@example.com")
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


def all_text(message):
    """The subject and every part, the attachment included."""
    return "\n".join([message["Subject"], *(part.get_content() for part in message.walk() if not part.is_multipart())])
