"""A whole emulated Arm system, with a kernel, sshd and a bare Python, that answers as pi@board and root@board.

Its files are all in the kernel's first ramdisk, so it needs no disk and every start is of a bare system. Debian's
packages are only unpacked, so building it needs no root. It has no route out.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support import PYTHONS, missing, wait_for

HOME = PYTHONS / "guest-in-memory"
SYSTEM = "linux-image-arm64,base-files,busybox-static,libc-bin,libstdc++6"
PROGRAMS = "bash,coreutils,dash,openssh-server,procps,python3,tar"
NETWORK_MODULES = ("failover", "net_failover", "virtio_mmio", "virtio_net")  # in the order in which they load

FILES = {
    "etc/passwd": "root:*:0:0::/root:/bin/bash\npi:*:1000:1000::/home/pi:/bin/bash\nsshd:*:101:65534::/:/bin/false\n",
    "etc/group": "root:*:0:\npi:*:1000:\n",
    "etc/ssh/sshd_config": "HostKey /etc/ssh/key\nAuthorizedKeysFile /etc/ssh/key.pub\nStrictModes no\nUsePAM no\n",
    "init": f"""#!/bin/busybox sh
/sbin/ldconfig
mkdir -p /proc /sys /dev /run/sshd /root /home/pi
chown pi:pi /home/pi
chmod 1777 /tmp
for system in proc:/proc sysfs:/sys devtmpfs:/dev; do busybox mount -t ${{system%:*}} none ${{system#*:}}; done
for module in {" ".join(NETWORK_MODULES)}; do busybox insmod /boot/$module.ko; done
busybox ifconfig lo up
busybox ifconfig eth0 10.0.2.15
exec /usr/sbin/sshd -D -e
""",
}


@contextlib.contextmanager
def running(folder):
    """It writes an `ssh` that knows the board into this folder. With -icount, the kernel has counters."""
    if not all(map(shutil.which, ("qemu-system-aarch64", "mmdebstrap", "cpio"))):
        missing("Debian's qemu-system-arm, mmdebstrap and cpio")
    if not (HOME / "ramdisk").exists():
        _build()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    ssh = _write_client(folder, port)
    machine = ["-machine", "virt", "-cpu", "cortex-a72", "-m", "3G", "-icount", "shift=0", "-nographic"]
    boot = ["-kernel", HOME / "kernel", "-initrd", HOME / "ramdisk", "-append", "quiet", "-no-reboot"]
    network = ["-netdev", f"user,id=lan,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"]
    network += ["-device", "virtio-net-device,netdev=lan"]
    with subprocess.Popen(["qemu-system-aarch64", *machine, *boot, *network], stdin=subprocess.DEVNULL) as qemu:
        try:
            wait_for(lambda: subprocess.run([ssh, "-oConnectTimeout=5", "pi@board", "true"]).returncode == 0, 300)
            yield
        finally:
            qemu.kill()


def _write_client(folder, port):
    (folder / "known").write_text(f"board {(HOME / 'key.pub').read_text()}")
    settings = {"HostName": "127.0.0.1", "Port": port, "HostKeyAlias": "board", "IdentitiesOnly": "yes"}
    settings |= {"IdentityFile": HOME / "key", "UserKnownHostsFile": folder / "known"}
    (folder / "config").write_text("".join(f'{key} "{value}"\n' for key, value in settings.items()))
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F "{folder}/config" "$@"\n')
    (folder / "ssh").chmod(0o755)
    return folder / "ssh"


def _build():
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir(parents=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", HOME / "key"], check=True)
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        root = Path(scratch, "root")
        _unpack_debian(root)
        for name, text in FILES.items():
            (root / name).write_text(text)
        (root / "init").chmod(0o755)
        for name in ("key", "key.pub"):  # one key serves as the board's and as its users'
            shutil.copy(HOME / name, root / "etc/ssh")
        pack = "find . | cpio --create --format=newc --owner=0:0 --quiet >../ramdisk"
        subprocess.run(pack, shell=True, cwd=root, check=True)
        os.rename(Path(scratch, "ramdisk"), HOME / "ramdisk")


def _unpack_debian(root):
    how = ["--quiet", "--variant=extract", "--mode=chrootless", "--skip=check/chrootless"]
    what = ["--arch=arm64", f"--include={SYSTEM},{PROGRAMS}", "bookworm"]
    subprocess.run(["mmdebstrap", *how, *what, root], check=True)
    next(root.glob("boot/vmlinuz-*")).rename(HOME / "kernel")
    for module in NETWORK_MODULES:
        next(root.glob(f"lib/modules/**/{module}.ko")).rename(root / "boot" / f"{module}.ko")
    for unused in ("dev", "lib/modules", "usr/share/doc", "usr/share/locale", "var/cache/apt", "var/lib/apt"):
        shutil.rmtree(root / unused, ignore_errors=True)
