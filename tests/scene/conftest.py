import pytest
from scene.forms import harbour


@pytest.fixture
def truth():
    return harbour()
