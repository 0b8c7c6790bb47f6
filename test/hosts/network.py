"""Hosts in namespaces, on one bridge, each with an sshd and a disk of its own.

Only for use under hosts.isolated, since it mounts over /etc/passwd.
"""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from hosts.isolated import OPENSSH, UNSHARE

LAUNCHER = "10.0.0.100"

# Runs in the host's namespaces. It waits until its link has been plugged in.
BOOT = """
echo && read -r
ip link set lo up
ip address add "$1/24" dev eth0
ip link set eth0 up
mount --bind "$2" "$3"
exec "${@:4}"
"""


def run(*command):
    subprocess.run(command, check=True)


def replace_file(path, source, text, cleanup):
    source.write_text(text)
    run("mount", "--bind", source, path)
    cleanup(run, "umount", "--lazy", path)


def make_network(folder, cleanup):
    """Makes the bridge, and a root account at home in `folder`, with a key."""
    assert os.environ["SINGA_TEST_ISOLATED"]
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "name", "lan", "type", "bridge")
    cleanup(run, "ip", "link", "delete", "lan")
    # Otherwise it would take a port's hardware address, and change with them.
    run("ip", "link", "set", "lan", "address", "02:00:00:00:00:01", "up")
    run("ip", "address", "add", f"{LAUNCHER}/24", "dev", "lan")

    (folder / "run/sshd").mkdir(mode=0o755, parents=True)
    run("mount", "--bind", folder / "run", "/run")
    cleanup(run, "umount", "--lazy", "/run")
    accounts = f"root:*:0:0::{folder}:/bin/sh\nsshd:*:1:1::/run/sshd:/bin/false\n"
    replace_file("/etc/passwd", folder / "passwd", accounts, cleanup)
    replace_file("/etc/shadow", folder / "shadow", "root:*:::::::\n", cleanup)

    (folder / ".ssh").mkdir()
    key = folder / ".ssh/id_ed25519"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    settings = f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\n"
    # From OpenSSH 9.8 on, sshd is several programs.
    for part in ("session", "auth"):
        if (program := OPENSSH / f"lib/openssh/sshd-{part}").exists():
            settings += f"Sshd{part.title()}Path {program}\n"
    (folder / "sshd_config").write_text(settings)


class Host:
    """Sees its `disk` where the launcher has `home`."""

    def __init__(self, number, disk, home, sshd_config, cleanup):
        self.address = f"10.0.0.{number}"
        self.disk = disk
        sshd = [OPENSSH / "sbin/sshd", "-D", "-e", "-f", sshd_config]
        self.process = subprocess.Popen(
            [*UNSHARE, "bash", "-ec", BOOT, "boot", self.address, disk, home, *sshd],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        cleanup(self.process.__exit__, None, None, None)
        cleanup(self.process.kill)
        self.process.stdout.readline()
        pid = str(self.process.pid)
        self.link = f"host{pid}"
        run(
            "ip", "link", "add", self.link, "type", "veth", "peer", "eth0", "netns", pid
        )
        run("ip", "link", "set", self.link, "master", "lan", "up")
        print(file=self.process.stdin, flush=True)
        greeting = self.process.stdout.readline()
        assert "Server listening" in greeting, greeting
        # An earlier test's sockets may have asked for this address in vain.
        run("ip", "neighbour", "flush", "dev", "lan")

    def cut_off(self):
        """Packets vanish, and neither side is told."""
        run("ip", "link", "set", self.link, "nomaster")

    def plug_in(self):
        run("ip", "link", "set", self.link, "master", "lan")

    def outer_pid(self, pid):
        """The launcher's number for a rank with this pid on the host, or None."""
        for outer in self.singa_pids():
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{outer}/status").read_text()
                if re.search(rf"NSpid:.*\t{pid}\n", status):
                    return outer
        return None

    def singa_pids(self):
        """The ranks, as the launcher numbers them."""
        network = os.readlink(f"/proc/{self.process.pid}/ns/net")
        pids = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_singa = b"\0-singa_rank\0" in (process / "cmdline").read_bytes()
                if is_singa and os.readlink(process / "ns/net") == network:
                    pids.append(int(process.name))
            except OSError:  # It has ended.
                continue
        return pids
