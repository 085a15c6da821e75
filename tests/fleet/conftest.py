"""An archive served over TLS, a real Redis, and other machines, each with a home of its own."""

import json
import shutil
import socket
import subprocess

import certificates
import pytest
from harness import Machine, eventually

from gateway_cli.services.slots import SERVICES

TOKEN, READ_TOKEN = "full-token", "reading-token"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Site:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.archive = Machine(folder / "archive", "inline")
        self.certificate, self.key = certificates.make(folder)
        self.ports = {name: free_port() for name in SERVICES}

    def spawn(self, machine, *arguments, **env):
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            self.processes.append(machine.popen(*arguments, env=env, stdout=log, stderr=log))
        return self.processes[-1]

    def log(self, process):
        lines = (self.folder / f"{self.processes.index(process)}.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def serve(self, *names):
        tokens = {
            "THREADLINE_TOKEN": TOKEN,
            "THREADLINE_READ_TOKEN": READ_TOKEN,
            "THREADLINE_NO_DAEMON": "0",
        }
        tls = ("--tls-cert", self.certificate, "--tls-key", self.key)
        started = [
            self.spawn(
                self.archive,
                "serve",
                name,
                "--listen",
                f"127.0.0.1:{self.ports[name]}",
                *tls,
                **tokens,
            )
            for name in names
        ]
        eventually(lambda: all(self.log(process) for process in started))
        return started

    def join(self, machine, name, **env):
        machine.env |= {
            f"THREADLINE_{one.upper()}_ADDRESS": f"localhost:{port}"
            for one, port in self.ports.items()
        }
        machine.env |= {"THREADLINE_TOKEN": TOKEN, "THREADLINE_TLS_CA": str(self.certificate)}
        machine.env |= {"THREADLINE_HOST_NAME": name, **env}
        return machine

    def host(self, name, mode="inline", **env):
        return self.join(Machine(self.folder / name, mode), name, **env)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Shared by a file's tests, which use machines and words of their own."""
    site = Site(tmp_path_factory.mktemp("site"))
    site.services = dict(zip(SERVICES, site.serve(*SERVICES), strict=True))
    yield site
    site.close()


class Redis:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        options = [
            "--port",
            str(self.port),
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--dir",
            self.folder,
        ]
        self.process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def client(self):
        import redis

        return redis.Redis.from_url(self.url)


@pytest.fixture
def broker(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    broker = Redis(tmp_path)
    broker.start()
    yield broker
    broker.kill()
