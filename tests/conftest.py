import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

from geoship.cli import main

# On a busy machine, torch's threads spend their time waiting for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def run(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        status = main([str(word) for word in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
