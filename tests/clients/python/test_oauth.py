import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth, Tokens, UserAuth

from agent import Agent
from person import Person
from server import Server

pytestmark = pytest.mark.anyio


@dataclass
class Authorized:
    agent: Agent
    auth: UserAuth
    visits: list[asyncio.Task[list[str]]]

    async def consents(self) -> list[list[str]]:
        """The scopes asked for on each visit to the consent page."""
        return await asyncio.gather(*self.visits)

    async def tokens(self) -> Tokens:
        tokens = await self.auth.get_tokens()
        assert tokens
        return tokens


@pytest.fixture
async def app(server: Server, owner: Person) -> AsyncIterator[Authorized]:
    """A client that was given nothing but the endpoint."""
    visits: list[asyncio.Task[list[str]]] = []

    async def open_url(url: str) -> None:
        visits.append(asyncio.create_task(owner.sign_in_and_allow(url)))

    auth = BrowserAuth("Notebook", open_url=open_url)
    async with Client(server.endpoint, auth=auth) as client:
        app = Authorized(Agent(client), auth.for_server(server.endpoint), visits)
        assert await app.consents() == [["mcp:read"]]
        yield app


async def test_the_client_connects_by_discovery_registration_and_pkce_alone(server: Server, app: Authorized) -> None:
    caller, tokens = await app.agent.call("whoami"), await app.tokens()

    assert (caller["kind"], caller["user"]) == ("grant", "owner")
    assert (tokens.scopes, tokens.resource) == (("mcp:read",), server.endpoint)


async def test_the_client_refreshes_a_token_that_has_expired(app: Authorized) -> None:
    before = await app.tokens()
    await app.auth.set_tokens(before.model_copy(update={"expires_at": time.time() - 1}))
    await app.agent.call("whoami")

    after = await app.tokens()
    assert after.access_token != before.access_token
    assert after.refresh_token != before.refresh_token
    assert await app.consents() == [["mcp:read"]]


async def test_the_client_steps_up_after_an_insufficient_scope_challenge(app: Authorized) -> None:
    created = await app.agent.call("project_create", name="stepped-up")

    assert created["project"] == "stepped-up"
    assert await app.consents() == [["mcp:read"], ["mcp:read", "mcp:provision"]]
