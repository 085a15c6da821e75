"""The compose file's own commands, environments and health checks, as local processes.

No image is built.
"""

import json
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml
from agents import ClaudeSession, CodexSession
from harness import COMMAND, ROOT, Machine, eventually

from fleet.conftest import free_port

_IMAGE_ENV = {"HOME": "/home/threadline", "THREADLINE_HOME": "/data"}


@pytest.fixture
def folder(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    shutil.copytree(
        ROOT / "compose", tmp_path / "compose", ignore=shutil.ignore_patterns(".env", "secrets")
    )
    env = {"HOME": str(tmp_path / "person"), "PATH": os.defpath}
    subprocess.run([tmp_path / "compose/setup.sh"], env=env, check=True, capture_output=True)
    return tmp_path / "compose"


@pytest.mark.posix
def test_the_certificate_holds_the_names_and_addresses_given(folder):
    def set_up(*names):
        env = {"HOME": str(folder), "PATH": os.defpath}
        return subprocess.run(
            [folder / "setup.sh", *names], env=env, capture_output=True, text=True
        )

    assert "is not for archive.example" in set_up("archive.example").stderr
    (folder / "secrets/key.pem").unlink()
    assert [set_up("archive.example", "192.0.2.7", "2001:db8::7").returncode for _ in range(2)] == [
        0,
        0,
    ]
    shown = subprocess.check_output(
        ["openssl", "x509", "-in", folder / "secrets/cert.pem", "-text"], text=True
    )
    assert "DNS:archive.example, IP Address:192.0.2.7, IP Address:2001:DB8:" in shown


@pytest.mark.posix
def test_docker_compose_accepts_the_file(folder):
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not installed")
    command = [program, "--profile", "fleet", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=folder, env={"HOME": str(folder)}))[
        "services"
    ]
    assert len(services) == 7 and all("healthcheck" in service for service in services.values())
    assert {
        port["host_ip"] for service in services.values() for port in service.get("ports", [])
    } == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert {mount.get("read_only") for mount in mounts if mount["type"] == "bind"} == {True}


class Container:
    """A folder stands for the file system, links for mounts, and free loopback ports for the
    network.
    """

    def __init__(self, name, service, secrets, folder, ports):
        self.root, self.ports = folder / "containers" / name, ports
        mounts = [one.split(":")[:2] for one in service.get("volumes", [])]
        mounts += [
            (secrets[one]["file"], f"/run/secrets/{one}") for one in service.get("secrets", [])
        ]
        for source, target in mounts:
            if "/" not in source:
                (folder / source).mkdir(exist_ok=True)
            (link := Path(self.local(target))).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(folder / source)
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {
            key: self.local(value) for key, value in (_IMAGE_ENV | service["environment"]).items()
        }
        self.env["PATH"] = os.pathsep.join([str(Path(COMMAND).parent), os.environ["PATH"]])
        self.check = [self.local(word) for word in service["healthcheck"]["test"][1:]]
        command = [self.local(word) for word in service["command"]]
        command = (
            ["threadline", *command] if "build" in service else [*command, "--bind", "127.0.0.1"]
        )
        with (self.root / "log").open("w") as log:
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.root, stdout=log, stderr=log
            )

    def local(self, text):
        if text.startswith("/"):
            return f"{self.root}{text}"
        text = re.sub(r"\b(?:ingest|search|redis)(?=:\d)", "localhost", text).replace(
            "0.0.0.0", "127.0.0.1"
        )
        return re.sub(r"\b(?:741\d|6379)\b", lambda port: str(self.ports[port[0]]), text)

    def is_healthy(self):
        assert self.process.poll() is None, (self.root / "log").read_text()
        return subprocess.run(self.check, env=self.env, capture_output=True).returncode == 0


@pytest.mark.posix
@pytest.mark.slow
def test_its_services_run_together_and_stop_cleanly(folder, tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    assert all(
        f"{name}={value}" in (folder / "Dockerfile").read_text()
        for name, value in _IMAGE_ENV.items()
    )
    values = dict(re.findall(r"^(\w+)='?([^'\n]*)", (folder / ".env").read_text(), re.MULTILINE))
    values["THREADLINE_FLEET_HOME"] = str(tmp_path / "fleet")
    file = yaml.safe_load(
        re.sub(
            r"\$\{(\w+)[^}]*}", lambda name: values[name[1]], (folder / "compose.yaml").read_text()
        )
    )
    own = ClaudeSession(tmp_path / "person").turn("Thin the damsons.").save()
    fleets = CodexSession(tmp_path / "fleet").turn("Pick the damsons.").save()
    ports = {port: free_port() for port in ("7410", "7411", "7412", "7413", "6379")}
    running = {}
    try:
        for name, service in file["services"].items():
            running[name] = Container(name, service, file["secrets"], folder, ports)
        eventually(lambda: "token=" in (running["viewer"].root / "log").read_text(), 60)
        for container in running.values():
            eventually(container.is_healthy, 60)
        laptop = Machine(tmp_path / "laptop", "inline")
        laptop.configure(
            f"[remote]\nsearch = 'localhost:{ports['7412']}'\n"
            f"continuity = 'localhost:{ports['7413']}'\n"
            f"token_file = '{folder}/secrets/read-token'\ntls_ca = '{folder}/secrets/cert.pem'"
        )
        eventually(lambda: sorted(laptop.found("damsons")) == [own.id, fleets.id])
        assert laptop.found("damsons", "--host", "fleet") == [fleets.id]
        assert len(laptop.json("brief", "--since", "2026-01-01")["episodes"]) == 2
        url = re.search(r"http://\S+", (running["viewer"].root / "log").read_text())[0]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{url}&q=damsons"
        ) as page:
            assert fleets.native_id in page.read().decode()
        for container in running.values():
            container.process.terminate()
        assert {
            name: container.process.wait(60) for name, container in running.items()
        } == dict.fromkeys(running, 0)
    finally:
        for container in running.values():
            container.process.kill()
