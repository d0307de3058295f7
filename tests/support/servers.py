"""The real servers of shared builds, on 127.0.0.1 and with no discovery."""

import ctypes
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from kbench.system import process
from tests.support.waiting import wait_until

LOOPBACK = "127.0.0.1"
_CLONE_NEWNET = 0x40000000


@dataclass
class Server:
    group: int  # of its processes
    folder: Path
    url: str = ""
    env: dict = field(default_factory=dict)  # for its client

    def signal(self, number):
        os.killpg(self.group, number)


def find(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")


def _free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def open_folder():
    """One that a server can still write after it has given up root."""
    with tempfile.TemporaryDirectory(prefix="kbench-server-") as name:
        Path(name).chmod(0o1777)
        yield Path(name)


@contextmanager
def _started(argv, folder, ready, env=None):
    with (
        (folder / "output").open("ab") as output,
        process.spawn([find(argv[0]), *map(str, argv[1:])], stdout=output, env=env) as child,
    ):
        try:
            wait_until(lambda: child.poll() is not None or ready(), 60)
            assert child.poll() is None, (folder / "output").read_text()
            yield os.getpgid(child.pid)
        finally:
            with suppress(ProcessLookupError):  # some leave the group that they were started in
                os.killpg(child.pid, signal.SIGKILL)


def _says(log, words):
    return lambda: words in log.read_text()


def _listens(port):
    def ready():
        with socket.socket() as client:
            return client.connect_ex((LOOPBACK, port)) == 0

    return ready


@contextmanager
def redis(*options, password="s3cret"):
    """It also listens on `socket` in its folder."""
    port = _free_port()
    argv = ["redis-server", "--bind", LOOPBACK, "--port", port, "--save", "", *options]
    with open_folder() as folder:
        argv += ["--requirepass", password, "--dir", folder, "--unixsocket", folder / "socket"]
        with _started(argv, folder, _says(folder / "output", "eady to accept")) as group:
            yield Server(group, folder, f"redis://{quote(password, safe='')}@{LOOPBACK}:{port}")


def _certificate(folder):
    """One file that holds a key and its self-signed certificate."""
    path = folder / "certificate"
    argv = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    argv += ["-addext", f"subjectAltName=IP:{LOOPBACK}", "-keyout", path, "-out", path]
    subprocess.run(argv, check=True, capture_output=True)
    return path


@contextmanager
def nginx(rules="", tls=False):
    port, env = _free_port(), {}
    with open_folder() as folder:
        if tls:
            env["SSL_CERT_FILE"] = path = str(_certificate(folder))
            rules += f"ssl_certificate {path}; ssl_certificate_key {path};"
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
            http {{
                access_log off; {"".join(f"{kind}_temp_path {folder}/{kind}; " for kind in kinds)}
                server {{
                    listen {LOOPBACK}:{port} {"ssl" * tls}; root {folder}; {rules}
                    dav_methods PUT DELETE; create_full_put_path on; client_max_body_size 0;
                }}
            }}
        """)
        argv = ["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]
        with _started(argv, folder, _listens(port)) as group:
            yield Server(group, folder, f"http{'s' * tls}://{LOOPBACK}:{port}/cache", env)


@contextmanager
def distccd(*options, env=None):
    port = _free_port()
    argv = ["distccd", "--daemon", "--no-detach", "--listen", LOOPBACK, "--allow", LOOPBACK]
    argv += ["--port", port, "--jobs", 2, "--nice", 0, "--log-stderr", "--log-level", "info"]
    with open_folder() as folder:
        env = {"PATH": os.defpath, "TMPDIR": str(folder)} | (env or {})
        with _started([*argv, *options], folder, _listens(port), env) as group:
            client = {"DISTCC_HOSTS": f"{LOOPBACK}:{port}", "DISTCC_DIR": str(folder)}
            yield Server(group, folder, env=client)


@contextmanager
def _own_network():
    """With no address but 127.0.0.1, for this thread and its children. It needs root."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as original:
        assert libc.unshare(_CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            orders = f"link set lo up\naddress flush dev lo\naddress add {LOOPBACK}/32 dev lo\n"
            subprocess.run([find("ip"), "-batch", "-"], input=orders, text=True, check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), _CLONE_NEWNET) == 0


@contextmanager
def icecream():
    """A scheduler, a worker, and this host's daemon, which takes no jobs. It yields the worker.

    They get a network of their own: a scheduler announces itself on each that it finds, and
    `iceccd -i lo` fails, since it binds the loopback twice.

    A worker takes no job while its machine has no idle CPU. So each daemon gets a mount namespace
    in which /proc/stat never changes, which it takes for an idle machine.
    """
    with ExitStack() as stack:
        stack.enter_context(_own_network())
        folder, port = stack.enter_context(open_folder()), _free_port()
        log = folder / "output"
        scheduler = ["icecc-scheduler", "-i", "lo", "-p", port, "-u", "nobody", "-vvv"]
        stack.enter_context(_started(scheduler, folder, _says(log, "ready")))
        frozen = shutil.copy("/proc/stat", folder)
        script = 'mount --bind "$0" /proc/stat && exec "$@"'
        idle = ["unshare", "--mount", "sh", "-c", script, frozen]
        for name, options in ("here", ["--no-remote", "-m", 0]), ("worker", ["-m", 2]):
            argv = [*idle, find("iceccd"), "-p", _free_port(), "-s", f"{LOOPBACK}:{port}", "-vvv"]
            argv += ["-N", name, "-b", folder / f"{name}-envs", "-u", "nobody", *options]
            env = {"PATH": os.defpath, "ICECC_TEST_SOCKET": str(folder / name)}
            # Only once it has logged in is it sure to be in its own process group.
            group = stack.enter_context(_started(argv, folder, _says(log, f"login {name}"), env))
        client = {"ICECC_TEST_SOCKET": str(folder / "here"), "ICECC_TEST_REMOTEBUILD": "1"}
        yield Server(group, folder, env=client | {"ICECC_ENV_COMPRESSION": "none"})
