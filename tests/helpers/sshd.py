"""A real sshd on loopback as a stand-in board. Ask for `board`, and for `second_board` for another."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from support import missing, wait_for

SSHD = "/usr/sbin/sshd"
HOSTS = ("board", "second-board")
NAMES_IN_THE_MANUAL = {"board": "pi raspberrypi.local", "second-board": "jetson"}


@dataclass
class Server:
    folder: Path
    process: subprocess.Popen

    def home(self, host="board"):
        return self.folder / host / 'Pat\'s "home" $x'

    def cache(self, host="board"):
        return self.home(host) / ".cache" / "armbench"

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def workers(self):
        """The Pythons that run under this sshd."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            try:
                words = process.cmdline()
            except psutil.Error:
                continue
            if words and words[-1].startswith("import sys") and words[-1].endswith("# armbench worker"):
                found.append(process)
        return found


def _key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def _script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    """Each host has an awkwardly named home of its own, a login that chatters, and this Python as `python3`."""
    if not (ssh := shutil.which("ssh")) or not os.path.exists(SSHD):
        missing("OpenSSH's client and server")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    folder = tmp_path_factory.mktemp("sshd")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Server(folder, None)
    _script(folder / "board-bin" / "python3", f'exec {shlex.quote(sys.executable)} "$@"')
    keys, client = "", ""
    for host in HOSTS:
        server.home(host).mkdir(parents=True)
        _script(
            login := folder / host / "login",
            f"export HOME={shlex.quote(str(server.home(host)))} PATH={folder}/board-bin:$PATH; cd\n"
            'case "$SSH_ORIGINAL_COMMAND" in "scp "*) exec sh -c "$SSH_ORIGINAL_COMMAND" ;; esac\n'
            "printf 'Welcome to the board \\377'; echo 'You have mail' >&2\n"
            'exec sh -c "$SSH_ORIGINAL_COMMAND"',
        )
        keys += f'command="{login}" {_key(folder / host / "key")}'
        client += f"Host {host} {NAMES_IN_THE_MANUAL[host]}\nIdentityFile {folder / host / 'key'}\n"
    (folder / "keys").write_text(keys)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {_key(folder / 'host-key')}")
    (folder / "ssh_config").write_text(
        f"{client}Host *\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nBatchMode yes\n"
        f"IdentityFile {folder}/host-key\nIdentityAgent none\nUserKnownHostsFile {folder}/known\n"
        "IdentitiesOnly yes\nKexAlgorithms curve25519-sha256\n"
    )
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host-key\nAuthorizedKeysFile {folder}/keys\nPidFile none\n"
        f"StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={folder}\n"
    )
    # The first user named is the one that counts, so pi@raspberrypi.local logs in as whoever runs the tests.
    _script(folder / "bin" / "ssh", f'exec {ssh} -F {folder}/ssh_config -l {getpass.getuser()} "$@"')
    _script(folder / "bin" / "scp", f'exec {shutil.which("scp")} -O -S {folder}/bin/ssh "$@"')
    (folder / "log").touch()
    server.process = subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "log"])
    try:
        wait_for(lambda: "Server listening" in (folder / "log").read_text())
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
            yield server
    finally:
        server.process.terminate()
        server.process.wait()


@pytest.fixture
def board(sshd, tmp_path, monkeypatch):
    """A name for --host, of which armbench remembers nothing."""
    monkeypatch.setenv("ARMBENCH_CONFIG", str(tmp_path / "hosts.json"))
    return HOSTS[0]


@pytest.fixture
def second_board(board):
    return HOSTS[1]
