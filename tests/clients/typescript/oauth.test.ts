import assert from "node:assert/strict";
import { after, test } from "node:test";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { Agent } from "./harness/agent.ts";
import { OAuthApp } from "./harness/oauth-app.ts";
import { Person } from "./harness/person.ts";
import { Server } from "./harness/server.ts";

const server = await Server.pawl();
const owner = await Person.invited(server.ownerLink);
after(() => Promise.all([owner[Symbol.asyncDispose](), server[Symbol.asyncDispose]()]));

const transport = (app: OAuthApp) => new StreamableHTTPClientTransport(server.endpoint, { authProvider: app });

/** Connects with no token, and follows the SDK to the consent page by way of signing in. */
async function openConsent(app: OAuthApp): Promise<void> {
  await assert.rejects(new Agent().client.connect(transport(app)), UnauthorizedError);
  await owner.page.context().clearCookies();
  await owner.page.goto(app.consentPage.href);
  await owner.signIn("owner");
  assert.deepEqual(await owner.askedScopes(), ["mcp:read"]);
}

async function allow(app: OAuthApp): Promise<void> {
  await transport(app).finishAuth((await app.answer(owner, "Allow")).get("code") ?? assert.fail("no code came back"));
}

async function authorized(app: OAuthApp): Promise<Agent> {
  await openConsent(app);
  await allow(app);
  const agent = new Agent();
  await agent.client.connect(transport(app));
  return agent;
}

test("the client connects by discovery, registration and PKCE alone", async () => {
  await using app = await OAuthApp.named("Editor");
  await using agent = await authorized(app);
  const { kind, user } = await agent.call<{ kind: string; user: string }>("whoami");

  assert.deepEqual([kind, user, app.tokens()?.scope], ["grant", "owner", "mcp:read"]);
  assert.equal(app.consentPage.searchParams.get("code_challenge_method"), "S256");
  assert.equal(app.consentPage.searchParams.get("resource"), server.endpoint.href);
});

test("the client refreshes a token that is no longer accepted, and keeps its session", async () => {
  await using app = await OAuthApp.named("Editor");
  await using agent = await authorized(app);
  const before = app.tokens() ?? assert.fail();
  app.saveTokens({ ...before, access_token: "lapsed" });
  await agent.call("whoami");

  assert.notEqual(app.tokens()?.access_token, before.access_token);
  assert.notEqual(app.tokens()?.refresh_token, before.refresh_token);
  assert.equal(app.opened.length, 1);
});

test("the client steps up after an insufficient_scope challenge", async () => {
  await using app = await OAuthApp.named("Editor");
  await using agent = await authorized(app);
  const create = () => agent.call<{ project: string }>("project_create", { name: "stepped-up" });
  await assert.rejects(create(), UnauthorizedError);

  await owner.page.goto(app.consentPage.href);
  assert.deepEqual(await owner.askedScopes(), ["mcp:read", "mcp:provision"]);
  await owner.checkLayout("consent");
  await allow(app);
  assert.equal((await create()).project, "stepped-up");
});

test("markup in an app's name shows as text, and denying gives it no code", async () => {
  const name = "<img src=x onerror=alert(1)>";
  await using app = await OAuthApp.named(name);
  await openConsent(app);
  assert.equal(await owner.page.getByRole("heading").innerText(), `Let ${name} use Pawl?`);
  assert.equal(await owner.page.locator("img").count(), 0);
  await owner.checkLayout("consent-markup");

  const answer = await app.answer(owner, "Deny");
  assert.deepEqual([answer.get("error"), answer.get("code")], ["access_denied", null]);
});
