"""Whoever reaches a job's ports without its key changes nothing and stops nothing.

test/comm/authenticator_test.cc has the clients that speak CURVE.
"""

import contextlib
import random
import re
import signal
import socket
import struct
import subprocess

from e2e.harness import FOREVER, TIME_LIMIT_S

from layouts.harness import OVER_TCP, Follower, LayoutTest, cluster

SIGNATURE = b"\xff" + bytes(8) + b"\x7f"


def frame(body, flags=0):
    return bytes([flags, len(body)]) + body


def plain_client(data):
    """Shakes hands as a PUSH socket without security, then sends `data`."""

    def speak(client):
        greeting = SIGNATURE + b"\x03\x00" + b"NULL".ljust(52, b"\0")
        ready = b"\x05READY\x0bSocket-Type" + struct.pack(">I", 4) + b"PUSH"
        client.sendall(greeting + frame(ready, 4))
        heard = b""
        while b"PULL" not in heard and (more := client.recv(256)):
            heard += more
        client.sendall(data)

    return speak


def raw_client(data):
    return lambda client: client.sendall(data)


def forgeries(job_id):
    """From rank 1, of every kind, so one of them would end the job."""
    messages = [frame(envelope(job_id, kind), 1) + frame(b"x") for kind in range(40)]
    return plain_client(b"".join(messages))


def envelope(job_id, kind):
    return b"SNG\x02" + struct.pack("<iqQiiqqii", 1, job_id, 0, 4, kind, 0, 0, 0, 0)


def listeners(pids):
    lines = subprocess.check_output(["ss", "-Hlntp"], text=True).splitlines()
    own = [line for line in lines if any(f"pid={pid}," in line for pid in pids)]
    return [re.search(r"(\S+):(\d+) ", line).groups() for line in own]


class StrangerTest(LayoutTest):
    def visit(self, job, visits):
        """Each of `visits` speaks to every port of the running job."""
        follower = Follower(self, self.start_job(job + FOREVER))
        follower.until("Train @ step")
        ports = listeners(follower.pids.values())
        self.assertEqual({address for address, _ in ports}, {"127.0.0.1"})
        for _, port in ports:
            for speak in visits:
                with contextlib.suppress(ConnectionError):
                    address = ("127.0.0.1", int(port))
                    client = socket.create_connection(address, TIME_LIMIT_S)
                    self.addCleanup(client.close)
                    speak(client)
        return follower

    def assert_unharmed(self, follower, job):
        follower.catch_up()
        for _ in range(30):
            follower.until("Train @ step")
        follower.process.terminate()
        self.assertNotIn("Restart", follower.finish(128 + signal.SIGTERM))
        steps = self.saved_steps()[-1] + 2
        self.run_job(f"{job} train_steps: {steps}", "-resume")
        self.assert_as_unbroken(steps, job)

    def garbage(self):
        draws = random.Random(1)
        starts = [b"", SIGNATURE + b"\x01", SIGNATURE + b"\x03\x00CURVE"]
        noise = [draws.randbytes(size) for size in (0, 9, 3000)]
        raw = [raw_client(start + data) for start in starts for data in noise]
        return [raw_client(b"GET / HTTP/1.0\r\n\r\n"), *raw, *map(plain_client, noise)]

    def test_a_client_without_the_key_and_garbage_change_nothing(self):
        job = OVER_TCP + " checkpoint_freq: 0 "
        self.assert_unharmed(self.visit(job, [forgeries(0), *self.garbage()]), job)

    def test_an_open_wire_drops_garbage_but_not_forgeries(self):
        job = OVER_TCP + cluster(encrypt=False, max_restarts=0) + " checkpoint_freq: 0 "
        self.visit(job, [forgeries(0)]).finish(1)
        self.assert_unharmed(self.visit(job, [forgeries(0), *self.garbage()]), job)
