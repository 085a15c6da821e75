import pytest

from properties.open_archive import open_archive


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with open_archive(tmp_path_factory.mktemp("data")) as opened:
        yield opened


@pytest.fixture(scope="module")
def second_archive(tmp_path_factory):
    with open_archive(tmp_path_factory.mktemp("data")) as opened:
        yield opened
