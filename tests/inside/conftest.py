import pytest
from continuity.workbench import Project


@pytest.fixture
def project(machine):
    return Project(machine)
