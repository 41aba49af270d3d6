import anyio
import pytest

from agent import connected, suggested
from server import Server

pytestmark = pytest.mark.anyio


async def test_the_client_negotiates_2026_07_28_and_lists_tools(server: Server) -> None:
    async with connected(server) as agent:
        assert agent.client.protocol_version == "2026-07-28"
        tools = (await agent.client.list_tools()).tools

    is_read_only = {tool.name: tool.annotations and tool.annotations.read_only_hint for tool in tools}
    assert [is_read_only[name] for name in ("get_overview", "apply_changes", "rollback_service")] == [
        True,
        False,
        False,
    ]


async def test_an_agent_ships_two_releases_reads_the_log_and_rolls_back(server: Server) -> None:
    async with connected(server) as agent:
        service = await agent.create_service("shop", "staging")
        first = await agent.stage(service, "first")
        assert server.served(service) is None

        verified = await agent.follow(suggested(await agent.ship(first), "verify_service"))
        assert verified["answers"] is True
        assert server.served(service, "/basket") == "first"

        with anyio.fail_after(10):
            while "GET /basket 200" not in (await agent.call("tail_logs", service=service))["text"]:  # noqa: ASYNC110
                await anyio.sleep(0.05)

        second = await agent.stage(service, "second")
        assert server.served(service) == "first"
        await agent.ship(second)
        assert server.served(service) == "second"

        await agent.ship({"tool": "rollback_service", "arguments": {"service": service}})
        assert server.served(service) == "first"


async def test_an_apply_reports_its_progress(server: Server) -> None:
    reports: list[tuple[float, str | None]] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        reports.append((progress, message))

    async with connected(server) as agent:
        service = await agent.create_service("progress", "staging")
        await agent.ship(await agent.stage(service, "hello"), note)

    counts = [count for count, _ in reports]
    assert len(counts) >= 2
    assert counts == sorted(set(counts))
    assert all(message for _, message in reports)
