"""Runs the real programs for tests and benchmarks."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import varibatch
from tests.support.waiting import eventually

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("VARIBATCH_BIN_DIR", ROOT / "build/bin")).resolve()


def environment(extra=None):
    """This process's environment without the developer's own Varibatch settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("VARIBATCH_")}
    path = os.pathsep.join([str(ROOT / "client/python/src"), str(ROOT)])
    return kept | {"VARIBATCH_BIN_DIR": str(BIN_DIR), "PYTHONPATH": path} | (extra or {})


def run(*command, env=None, check=True, timeout=120, **options):
    """Runs a program to its end and captures its text. With `check`, it must succeed."""
    result = subprocess.run(
        [str(part) for part in command],
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not check or result.returncode == 0, f"{command}:\n{result.stdout}\n{result.stderr}"
    return result


class Server:
    """A varibatch-server process with the flags given, on a free loopback port."""

    def __init__(self, *flags, env=None, stderr=None):
        self.flags = [str(flag) for flag in flags]
        self.address = "127.0.0.1:0"
        self._env = environment(env)
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115 - outlives each process
        self._stderr = stderr or self._log
        self.start()

    def start(self):
        """Returns when it serves. After a stop or a kill, it takes the same port again."""
        listen = [] if "--listen" in self.flags else ["--listen", self.address]
        self.process = subprocess.Popen(
            [BIN_DIR / "varibatch-server", *listen, *self.flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=self._env,
            text=True,
        )
        line = self.process.stdout.readline()
        assert line.startswith("listening on "), f"the server did not start:\n{line}{self.log}"
        self.address = line.split()[-1]

    def client(self, **options):
        return varibatch.Client(self.address, **options)

    @property
    def log(self):
        """All that has been logged so far, though a thread of the server writes it later."""
        eventually(self._log_is_written)
        return Path(self._log.name).read_text(errors="replace")

    def _log_is_written(self):
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
                with contextlib.suppress(OSError):
                    if re.search(r"\(log\) [RD]", (thread / "stat").read_text()):
                        return False
        return True

    def memory(self, field="VmRSS"):
        """A line of /proc/PID/status in bytes: VmRSS now, VmHWM at the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split(f"{field}:")[1].split()[0])

    def reset_peak_memory(self):
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def cpu_seconds(self):
        user, system = (
            Path(f"/proc/{self.process.pid}/stat").read_text().split(")")[1].split()[11:13]
        )
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def is_idle(self):
        before = self.cpu_seconds()
        time.sleep(0.3)
        return self.cpu_seconds() - before < 0.02

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def stop(self):
        """SIGTERM. A crash, a hang or a sanitizer's finding fails the test."""
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            status = self.process.wait(30)
        finally:
            self.kill()
        assert status == 0, f"the server ended with status {status}:\n{self.log[-8000:]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.stop()
