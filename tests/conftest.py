import pytest
from continuity.workbench import Project
from harness import Machine
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def throwaway_environment(tmp_path_factory, monkeypatch):
    """Code that runs inside pytest must not reach the developer's own agents either."""
    from threadline.locations import VARIABLES

    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp()))
    for name in (*VARIABLES, "THREADLINE_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def machine(tmp_path):
    """Commands run in the test's own process, through the same servicers and Huey jobs."""
    return Machine(tmp_path, mode="inline")


@pytest.fixture
def services(tmp_path):
    """The installed command, with real worker and search processes."""
    machine = Machine(tmp_path, mode="services")
    yield machine
    machine.run("services", "stop")


@pytest.fixture
def project(machine):
    return Project(machine)
