from collections.abc import AsyncIterator, Iterator

import pytest

from person import Person, invited
from server import Server, serving


@pytest.fixture(scope="module")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with serving(tmp_path_factory.mktemp("data")) as running:
        yield running


@pytest.fixture(scope="module")
async def owner(server: Server) -> AsyncIterator[Person]:
    async with invited(server.owner_link) as person:
        yield person
