"""A slow link between the processes of one machine: the loopback of a private network, behind a token bucket."""
import argparse
import ctypes
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLONE_NEWNET = 0x40000000
GBIT_PER_PREFIX = {"": 1e-9, "k": 1e-6, "m": 1e-3, "g": 1.0}
PROBE_S = 0.5
PROBE_TIME_LIMIT_S = 60


def parse_rate(text: str) -> float:
    """Gbit/s of a rate as tc writes it, in which "bps" means bytes."""
    found = re.fullmatch(r"([1-9]\d*)([kmg]?)(bit|bps)", text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number and a unit, such as 1gbit or 100mbit")
    return int(found[1]) * GBIT_PER_PREFIX[found[2]] * (8 if found[3] == "bps" else 1)


def loopback_bytes() -> int:
    """All that was ever sent, headers included."""
    return int(re.findall(r"\blo:\s*(\d+)", Path("/proc/net/dev").read_text())[0])


class PrivateLink:
    """Moves this process, and those that it starts from now on, to a network of their own."""

    def __init__(self) -> None:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
            sys.exit(f"cannot make a private network: {os.strerror(ctypes.get_errno())}; run as root")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    def limit(self, gbps: float) -> None:
        """One bucket serves both directions, so it gets twice the rate, and one-way traffic can take all of that."""
        subprocess.run(["tc", "qdisc", "replace", "dev", "lo", "root", "tbf", "rate", f"{2e9 * gbps:.0f}bit",
                        "burst", "256kb", "latency", "100ms"], check=True)

    def reached_gbps(self, gbps: float) -> float:
        """What TCP delivers each way under the limit `gbps`, while both ends send."""
        self.limit(gbps)
        block = bytes(1 << 18)
        blocks = max(1, round(PROBE_S * gbps * 1e9 / 8 / len(block)))

        def send(end: socket.socket) -> None:
            for _ in range(blocks):
                end.sendall(block)

        def receive(end: socket.socket) -> None:
            buffer, left = bytearray(len(block)), blocks * len(block)
            while left:
                left -= end.recv_into(buffer)

        with (socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as near,
              server.accept()[0] as far, ThreadPoolExecutor(4) as pool):
            for end in (near, far):
                end.settimeout(PROBE_TIME_LIMIT_S)
            start = time.perf_counter()
            for task in [pool.submit(work, end) for work in (send, receive) for end in (near, far)]:
                task.result()
            return 8 * blocks * len(block) / (time.perf_counter() - start) / 1e9
