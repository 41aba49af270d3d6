import asyncio
from dataclasses import dataclass, field

import pytest
from mcp.types import (
    ElicitationCapability,
    ElicitRequestParams,
    ElicitRequestURLParams,
    ElicitResult,
    FormElicitationCapability,
    UrlElicitationCapability,
)

from agent import connected
from person import Person
from server import Server

pytestmark = pytest.mark.anyio

FORMS = ElicitationCapability(form=FormElicitationCapability())
LINKS = ElicitationCapability(url=UrlElicitationCapability())
TICKED = ElicitResult(action="accept", content={"approve": True})


@dataclass
class Always:
    """Gives every form the same answer."""

    result: ElicitResult
    shown: list[str] = field(default_factory=list)

    async def __call__(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        self.shown.append(params.message)
        return self.result


async def test_a_ticked_form_deploys_to_production(server: Server) -> None:
    user = Always(TICKED)
    async with connected(server, "--approve-in-client", answer=user, modes=FORMS) as agent:
        service = await agent.create_service("ticked", "production")
        await agent.ship(await agent.stage(service, "by form"))

    [plan] = user.shown
    assert service in plan
    assert "by form" in plan
    assert server.served(service) == "by form"


async def test_a_client_that_always_declines_deploys_nothing_and_the_link_works(server: Server, owner: Person) -> None:
    user = Always(ElicitResult(action="decline"))
    async with connected(server, "--approve-in-client", answer=user, modes=FORMS) as agent:
        service = await agent.create_service("declined", "production")
        apply = await agent.stage(service, "by link")
        refusal = await agent.refused(apply)
        assert (refusal["code"], len(user.shown), await agent.deployments(service)) == ("approval_declined", 1, 0)

        await owner.approve(refusal["approvalUrl"])
        await agent.ship(apply)

    assert server.served(service) == "by link"


async def test_no_form_is_shown_unless_the_token_allows_one(server: Server) -> None:
    user = Always(TICKED)
    async with connected(server, answer=user, modes=FORMS) as agent:
        service = await agent.create_service("formless", "production")
        refusal = await agent.refused(await agent.stage(service, "never"))
        assert (refusal["code"], user.shown, await agent.deployments(service)) == ("confirmation_required", [], 0)


async def test_a_call_goes_on_once_the_person_approves_on_the_opened_page(server: Server, owner: Person) -> None:
    decisions: list[asyncio.Task[None]] = []

    async def open_page(context: object, params: ElicitRequestParams) -> ElicitResult:
        assert isinstance(params, ElicitRequestURLParams)
        # A client answers as it opens the page, before the person has decided.
        decisions.append(asyncio.create_task(owner.approve(params.url)))
        return ElicitResult(action="accept")

    async with connected(server, answer=open_page, modes=LINKS) as agent:
        service = await agent.create_service("opened", "production")
        await agent.ship(await agent.stage(service, "by page"))

    assert len(await asyncio.gather(*decisions)) == 1
    assert server.served(service) == "by page"
