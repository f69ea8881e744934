"""Throw-away TLS certificates for a server on the loopback address, and for its clients."""

from tests.support.server import ROOT, run


class Authority:
    """A certificate authority, with its files in `folder`."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.cert, self._key = self._make("authority")

    def issue(self, name):
        """The paths of a new certificate and of its key."""
        signed = ["-CA", self.cert, "-CAkey", self._key]
        names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
        return self._make(name, *signed, *names, "-addext", "basicConstraints=CA:FALSE")

    def _make(self, name, *flags):
        cert, key = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2".split()  # noqa: SIM905
        files = ["-out", cert, "-keyout", key]
        run(ROOT / ".env/build/bin/openssl", *new, "-subj", f"/CN={name}", *files, *flags)
        return cert, key
