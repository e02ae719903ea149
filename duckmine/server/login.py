"""From a new connection to a known client: TLS, the start-up message and SCRAM-SHA-256 (RFC 5802)."""

import hashlib
import hmac
import re
import secrets
import ssl
import stringprep
import unicodedata
from base64 import b64encode

from pygwire import messages as pg
from pygwire.constants import StartupRequestCode

from duckmine.server import limits
from duckmine.server.failures import Fatal
from duckmine.server.wire import Message, Wire, decoded

_MECHANISM = "SCRAM-SHA-256"
_ITERATIONS = 4096


class Gate:
    def __init__(self, user: str, password: str, tls: ssl.SSLContext | None) -> None:
        self._user, self._tls, self._salt = user, tls, secrets.token_bytes(16)
        salted = hashlib.pbkdf2_hmac("sha256", _normalised(password).encode(), self._salt, _ITERATIONS)
        self._client_key, self._server_key = _sign(salted, b"Client Key"), _sign(salted, b"Server Key")

    def admit(self, wire: Wire) -> dict[str, str] | pg.CancelRequest:
        """The start-up parameters of a client that knows the password, or a request to cancel."""
        code, body = self._negotiate(wire)
        if code == StartupRequestCode.CANCEL_REQUEST:
            return decoded(pg.CancelRequest, body)
        if code >> 16 != 3:
            raise Fatal("0A000", "This server speaks version 3 of the PostgreSQL protocol.")
        if self._tls and not wire.encrypted:
            raise Fatal("28000", "This server requires TLS; connect with sslmode=verify-full or sslmode=require.")
        parameters = decoded(pg.StartupMessage, body).params
        extensions = [name for name in parameters if name.startswith("_pq_.")]
        if extensions or code != StartupRequestCode.V3_0:
            wire.send(pg.NegotiateProtocolVersion(StartupRequestCode.V3_0, extensions))
        self._check_password(wire, parameters.get("user", ""))
        return parameters

    def _negotiate(self, wire: Wire) -> tuple[int, memoryview]:
        offers = {StartupRequestCode.SSL_REQUEST.value, StartupRequestCode.GSSENC_REQUEST.value}
        while True:
            _, body = wire.receive(limits.LOGIN_MESSAGE_BYTES, tagged=False)
            if (code := int.from_bytes(body[:4])) not in offers:
                return code, body
            offers.remove(code)
            if self._tls and code == StartupRequestCode.SSL_REQUEST:
                wire.encrypt(self._tls)
            else:
                wire.send(b"N")
                wire.flush()

    def _check_password(self, wire: Wire, user: str) -> None:
        first = _ask(wire, pg.AuthenticationSASL([_MECHANISM]), pg.SASLInitialResponse)
        opening = re.fullmatch(rb"([ny],,)(n=[^,]*,r=([^,]+).*)", first.data)
        if first.mechanism != _MECHANISM or not opening:
            raise Fatal("08P01", f"The login is not {_MECHANISM} without channel binding.")
        header, client_first, client_nonce = opening.groups()
        nonce = client_nonce + b64encode(secrets.token_bytes(18))
        server_first = b"r=%b,s=%b,i=%d" % (nonce, b64encode(self._salt), _ITERATIONS)
        answer = _ask(wire, pg.AuthenticationSASLContinue(server_first), pg.SASLResponse).data

        client_final = b"c=%b,r=%b" % (b64encode(header), nonce)
        transcript = b",".join([client_first, server_first, client_final])
        signature = _sign(hashlib.sha256(self._client_key).digest(), transcript)
        proof = bytes(key ^ signed for key, signed in zip(self._client_key, signature, strict=True))
        # The name is judged only now, so that a wrong one looks like a wrong password.
        if not hmac.compare_digest(answer, client_final + b",p=" + b64encode(proof)) or user != self._user:
            raise Fatal("28P01", f'password authentication failed for user "{user}"')
        wire.send(
            pg.AuthenticationSASLFinal(b"v=" + b64encode(_sign(self._server_key, transcript))), pg.AuthenticationOk()
        )


def _ask(wire: Wire, question: pg.PGMessage, answer: type[Message]) -> Message:
    wire.send(question)
    wire.flush()
    tag, body = wire.receive(limits.LOGIN_MESSAGE_BYTES)
    if tag != b"p":
        raise Fatal("08P01", "The login must be completed first.")
    return decoded(answer, body)


def _sign(key: bytes, text: bytes) -> bytes:
    return hmac.digest(key, text, "sha256")


def _normalised(password: str) -> str:
    """As clients prepare a password before they hash it (RFC 4013)."""
    kept = (" " if stringprep.in_table_c12(each) else each for each in password if not stringprep.in_table_b1(each))
    return unicodedata.normalize("NFKC", "".join(kept))
