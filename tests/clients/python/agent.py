"""The official Python client, with the steps that an agent repeats."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from mcp import Client
from mcp.client.oauth import BearerAuth
from mcp.client.session import ElicitationFnT
from mcp.shared.dispatcher import ProgressFnT
from mcp.types import ElicitationCapability

from server import Server

Json = dict[str, Any]

WEB = {"command": ["pawl", "sample", "web"], "port": 8080, "health": {"path": "/healthz", "stableSeconds": 1}}


@dataclass
class Agent:
    client: Client

    async def call(self, tool: str, **arguments: object) -> Json:
        return await self.follow({"tool": tool, "arguments": arguments})

    async def follow(self, call: Json, progress: ProgressFnT | None = None) -> Json:
        result = await self.client.call_tool(call["tool"], call["arguments"], progress_callback=progress)
        assert not result.is_error, result.content
        return dict(result.structured_content)

    async def refused(self, call: Json) -> Json:
        result = await self.client.call_tool(call["tool"], call["arguments"])
        assert result.is_error, result.content
        return dict(result.structured_content["error"])

    async def create_service(self, project: str, environment: str) -> str:
        """Creates a sample web service in a new project, and gives its selector."""
        await self.call("project_create", name=project)
        await self.call("environment_create", project=project, name=environment)
        created = await self.call("service_create", environment=f"{project}/{environment}", name="web", config=WEB)
        return str(created["service"])

    async def stage(self, service: str, greeting: str) -> Json:
        """Stages and reviews a greeting, and gives the suggested call that applies it."""
        generation = (await self.call("service_get", service=service))["generation"]
        variables = [{"name": "GREETING", "value": greeting, "secret": False}]
        staged = await self.call("stage_changes", service=service, ifMatch=generation, variables=variables)
        return suggested(await self.follow(suggested(staged, "review_changes")), "apply_changes")

    async def ship(self, call: Json, progress: ProgressFnT | None = None) -> Json:
        shipped = await self.follow(call, progress)
        assert [deployment["status"] for deployment in shipped["deployments"]] == ["succeeded"]
        return shipped

    async def deployments(self, service: str) -> int:
        return len((await self.call("deployment_list", service=service))["items"])


@asynccontextmanager
async def connected(
    server: Server, *token_flags: str, answer: ElicitationFnT | None = None, modes: ElicitationCapability | None = None
) -> AsyncIterator[Agent]:
    auth = BearerAuth(server.token(*token_flags))
    async with Client(
        server.endpoint, auth=auth, elicitation_callback=answer, elicitation_capabilities=modes
    ) as client:
        yield Agent(client)


def suggested(result: Json, tool: str) -> Json:
    calls: dict[str, Json] = {call["tool"]: call for call in result["suggestedCalls"]}
    return calls[tool]
