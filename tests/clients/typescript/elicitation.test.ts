import assert from "node:assert/strict";
import { after, test } from "node:test";
import type { ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import { Agent } from "./harness/agent.ts";
import { Person } from "./harness/person.ts";
import { Server } from "./harness/server.ts";

const server = await Server.pawl();
const owner = await Person.invited(server.ownerLink);
after(() => Promise.all([owner[Symbol.asyncDispose](), server[Symbol.asyncDispose]()]));

const TICKED: ElicitResult = { action: "accept", content: { approve: true } };

function answeringForms(result: ElicitResult, shown: string[], tokenFlags = ["--approve-in-client"]): Promise<Agent> {
  const answer = async ({ message }: { message: string }) => {
    shown.push(message);
    return result;
  };
  return Agent.connect(server, { tokenFlags, elicitation: { mode: "form", answer } });
}

test("a ticked form deploys to production", async () => {
  const shown: string[] = [];
  await using agent = await answeringForms(TICKED, shown);
  const service = await agent.createService("ticked", "production");
  await agent.ship(await agent.stage(service, "by form"));

  assert.equal(shown.length, 1);
  assert.match(shown.join(), /ticked\/production\/web.*GREETING.*by form/s);
  assert.equal(await server.served(service), "by form");
});

test("a client that always declines deploys nothing, and the link still works", async () => {
  const shown: string[] = [];
  await using agent = await answeringForms({ action: "decline" }, shown);
  const service = await agent.createService("declined", "production");
  const apply = await agent.stage(service, "by link");
  const { code, approvalUrl } = await agent.refused(apply);
  assert.deepEqual([code, shown.length, await agent.deployments(service)], ["approval_declined", 1, 0]);

  await owner.decide(approvalUrl, "Approve");
  await agent.ship(apply);
  assert.equal(await server.served(service), "by link");
});

test("no form is shown unless the token allows one", async () => {
  const shown: string[] = [];
  await using agent = await answeringForms(TICKED, shown, []);
  const service = await agent.createService("formless", "production");
  const { code } = await agent.refused(await agent.stage(service, "never"));
  assert.deepEqual([code, shown, await agent.deployments(service)], ["confirmation_required", [], 0]);
});

test("a call goes on once the person approves on the page that the client opened", async () => {
  const decisions: Promise<void>[] = [];
  await using agent = await Agent.connect(server, {
    elicitation: {
      mode: "url",
      async answer(asked) {
        assert.ok(asked.mode === "url");
        // A client answers as it opens the page, before the person has decided.
        decisions.push(owner.decide(asked.url, "Approve"));
        return { action: "accept" };
      },
    },
  });
  const service = await agent.createService("opened", "production");
  await agent.ship(await agent.stage(service, "by page"));

  assert.equal((await Promise.all(decisions)).length, 1);
  assert.equal(await server.served(service), "by page");
});
