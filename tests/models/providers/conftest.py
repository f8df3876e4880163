import pytest

from tests.support.server import Server


@pytest.fixture(params=["openai/mock", "anthropic/mock"])
def model(request):
    return request.param


@pytest.fixture
def server():
    with Server(lambda asked: "4") as running:
        yield running
