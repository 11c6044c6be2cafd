import pytest


@pytest.fixture
def tree(tmp_path):
    """The folder with the files to audit."""
    return tmp_path / "tree"
