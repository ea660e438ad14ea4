"""Hands messages to a mail server. A login is only ever sent over verified TLS, and no error repeats it."""

import smtplib
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from urllib.parse import unquote, urlsplit

from pipeline.errors import CacheleakError
from reports.escaping import label

USER_VARIABLE, PASSWORD_VARIABLE = "CACHELEAK_SMTP_USER", "CACHELEAK_SMTP_PASSWORD"
TIMEOUT_SECONDS = 60
_URL_HELP = (
    "CACHELEAK_SMTP_URL must look like smtp://host:587 or smtps://host:465. "
    f"Give the login in {USER_VARIABLE} and {PASSWORD_VARIABLE}, or percent-encode it in the URL."
)


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    implicit_tls: bool
    login: tuple[str, str] | None = field(repr=False)

    def __str__(self) -> str:
        return f"{label(self.host)}:{self.port}"


def server_from(url: str | None, environ: Mapping[str, str]) -> Server:
    if not url:
        raise CacheleakError("No mail server is set. Set CACHELEAK_SMTP_URL, or try --email-dry-run.")
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        raise CacheleakError(_URL_HELP) from None  # the cause quotes the URL
    # A path, query or fragment is most likely the rest of a password that was not percent-encoded.
    if (
        parts.scheme not in ("smtp", "smtps")
        or not parts.hostname
        or parts.path.strip("/") + parts.query + parts.fragment
    ):
        raise CacheleakError(_URL_HELP)
    user = environ.get(USER_VARIABLE) or unquote(parts.username or "")
    password = environ.get(PASSWORD_VARIABLE) or unquote(parts.password or "")
    if bool(user) != bool(password):
        raise CacheleakError(f"The mail login lacks {PASSWORD_VARIABLE if user else USER_VARIABLE}.")
    if not (user + password).isascii():
        raise CacheleakError("The mail login must be ASCII. Use an app password.")
    implicit_tls = parts.scheme == "smtps"
    usual_port = 465 if implicit_tls else 587 if user else 25
    return Server(parts.hostname, port or usual_port, implicit_tls, (user, password) if user else None)


def send_all(server: Server, messages: Sequence[EmailMessage]) -> list[str]:
    """Tries every message, so that one bad address costs nobody else theirs. Gives a line for each failure."""
    failures: list[str] = []
    for index, message in enumerate(messages):
        try:
            connection = _connect(server)
        except (OSError, UnicodeError) as error:
            return [*failures, *(f"{unsent['To']}: {_reason(error, server)}" for unsent in messages[index:])]
        try:
            refused = connection.send_message(message)
        except smtplib.SMTPRecipientsRefused as error:
            refused = error.recipients
        except OSError as error:
            refused = {}
            failures.append(f"{message['To']}: {_reason(error, server)}")
        finally:
            with suppress(OSError):
                connection.quit()
            connection.close()
        failures += [f"{to}: {server} refused the address: {_reply(*reply, server)}" for to, reply in refused.items()]
    return failures


def _connect(server: Server) -> smtplib.SMTP:
    context = ssl.create_default_context()
    if server.implicit_tls:
        connection: smtplib.SMTP = smtplib.SMTP_SSL(server.host, server.port, timeout=TIMEOUT_SECONDS, context=context)
    else:
        connection = smtplib.SMTP(server.host, server.port, timeout=TIMEOUT_SECONDS)
    try:
        connection.ehlo_or_helo_if_needed()
        if not server.implicit_tls and connection.has_extn("starttls"):
            connection.starttls(context=context)
        if server.login:
            if not isinstance(connection.sock, ssl.SSLSocket):
                raise smtplib.SMTPNotSupportedError("It offers no STARTTLS, so the login was not sent. Try smtps://")
            connection.login(*server.login)
    except BaseException:
        connection.close()
        raise
    return connection


def _reason(error: Exception, server: Server) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            advice = "For a private certificate authority, set SSL_CERT_FILE."
            return f"the certificate of {server} is not trusted: {error.verify_message.rstrip('.')}. {advice}"
        case ssl.SSLError():
            return f"TLS with {server} failed: {error.reason}. Port 465 takes smtps://, and 587 and 25 take smtp://."
        case smtplib.SMTPAuthenticationError():
            return f"{server} refused the login ({error.smtp_code}). Check {USER_VARIABLE} and {PASSWORD_VARIABLE}."
        case smtplib.SMTPResponseException():
            return f"{server} answered {_reply(error.smtp_code, error.smtp_error, server)}"
        case smtplib.SMTPException():
            return f"{server}: {label(str(error), 200).rstrip('.')}."
        case _:
            return f"cannot reach {server}: {getattr(error, 'strerror', None) or error}. Check CACHELEAK_SMTP_URL."


def _reply(code: int, text: bytes | str, server: Server) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return f"{code} {label(words.replace(server.login[1], '***') if server.login else words, 200)}"
