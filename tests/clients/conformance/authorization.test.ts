import assert from "node:assert/strict";
import { test } from "node:test";
import { listen } from "../typescript/harness/loopback.ts";
import { Person } from "../typescript/harness/person.ts";
import { Server } from "../typescript/harness/server.ts";
import { runSuite } from "./suite.ts";

/** The suite refuses port 0 for its callback. */
async function freePort(): Promise<number> {
  await using probe = await listen();
  return probe.port;
}

async function register(server: Server): Promise<string> {
  const client = {
    client_name: "Conformance",
    redirect_uris: ["http://127.0.0.1/callback"],
    token_endpoint_auth_method: "none",
  };
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(client) };
  const response = await fetch(server.url("/oauth/register"), request);
  assert.equal(response.status, 201);
  return (await response.json()).client_id;
}

test("pawl conforms as an authorization server", async (context) => {
  await using server = await Server.pawl();
  await using owner = await Person.invited(server.ownerLink);
  await owner.signOut();
  const flags = ["--url", server.endpoint.origin, "--resource", server.endpoint.href];
  flags.push("--client-id", await register(server), "--port", String(await freePort()));

  const scenarios = await runSuite(["authorization", ...flags], async (line) => {
    if (!line.startsWith(server.url("/oauth/authorize?"))) return;
    await owner.page.goto(line);
    await owner.signIn("owner");
    await owner.press("Allow");
    await owner.page.waitForURL((url) => url.pathname === "/callback");
  });

  const checks = [...scenarios.values()].flat();
  context.diagnostic(`${scenarios.size} scenarios, ${checks.length} checks`);
  assert.deepEqual([...scenarios.keys()].sort(), [
    "authorization-code-grant",
    "authorization-server-metadata-endpoint",
  ]);
  const unmet = checks.filter(({ status }) => status !== "SUCCESS");
  assert.deepEqual(unmet, []);
});
