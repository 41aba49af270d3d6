import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import type { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Progress } from "@modelcontextprotocol/sdk/types.js";
import { Agent, suggested } from "./harness/agent.ts";
import { Server } from "./harness/server.ts";

const server = await Server.pawl();
after(() => server[Symbol.asyncDispose]());

test("the client negotiates 2025-11-25, lists tools and ends its session", async () => {
  await using agent = await Agent.connect(server);
  const transport = agent.client.transport as StreamableHTTPClientTransport;
  assert.equal(transport.protocolVersion, "2025-11-25");
  assert.deepEqual(await agent.client.ping(), {});

  const { tools } = await agent.client.listTools();
  const isReadOnly = (name: string) => tools.find((tool) => tool.name === name)?.annotations?.readOnlyHint;
  assert.deepEqual(["get_overview", "apply_changes", "rollback_service"].map(isReadOnly), [true, false, false]);

  await transport.terminateSession();
  assert.equal(transport.sessionId, undefined);
});

test("an agent ships two releases, reads the log and rolls back", async () => {
  await using agent = await Agent.connect(server);
  const service = await agent.createService("shop", "staging");
  const first = await agent.stage(service, "first");
  assert.equal(await server.served(service), undefined);

  const verify = suggested(await agent.ship(first), "verify_service");
  assert.equal((await agent.follow<{ answers: boolean }>(verify)).answers, true);
  assert.equal(await server.served(service, "/basket"), "first");

  const signal = AbortSignal.timeout(10_000);
  const log = async () => (await agent.call<{ text: string }>("tail_logs", { service })).text;
  while (!(await log()).includes("GET /basket 200")) await pause(50, undefined, { signal });

  const second = await agent.stage(service, "second");
  assert.equal(await server.served(service), "first");
  await agent.ship(second);
  assert.equal(await server.served(service), "second");

  await agent.ship({ tool: "rollback_service", arguments: { service } });
  assert.equal(await server.served(service), "first");
});

test("an apply reports its progress", async () => {
  await using agent = await Agent.connect(server);
  const service = await agent.createService("progress", "staging");
  const reports: Progress[] = [];
  await agent.ship(await agent.stage(service, "hello"), { onprogress: (report) => reports.push(report) });

  assert.ok(reports.length >= 2, JSON.stringify(reports));
  for (const [index, { progress, message }] of reports.entries()) {
    assert.ok(progress > (reports[index - 1]?.progress ?? 0));
    assert.ok(message);
  }
});
