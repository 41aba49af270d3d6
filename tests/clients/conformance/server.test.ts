// Stricter than the suite's own baseline: warnings and unscored scenarios count too.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { Server } from "../typescript/harness/server.ts";
import { type Check, requirementsOf, runSuite } from "./suite.ts";
import { tokenProxy } from "./token-proxy.ts";

/** Under each reason, entries of the form `scenario` or `scenario:check`. */
type Excuses = Record<string, string[]>;

const TARGETS = [
  { name: "pawl", start: Server.pawl, excuses: ["not-advertised", "needs-fixtures"] },
  { name: "the fixture catalog", start: Server.fixtures, excuses: ["not-advertised"] },
];

const readYaml = (path: string) => parse(readFileSync(path, "utf8"));
const isBad = ({ status }: Check) => status === "FAILURE" || status === "WARNING";

function expectedFailures(files: string[], revision: string): string[] {
  return files.flatMap((file) => {
    const byRevision: Record<string, Excuses> = readYaml(join(import.meta.dirname, `expected-failures/${file}.yaml`));
    return ["both", revision].flatMap((key) => Object.values(byRevision[key] ?? {}).flat());
  });
}

for (const revision of ["2026-07-28", "2025-11-25"]) {
  for (const { name, start, excuses } of TARGETS) {
    test(`${name} conforms to ${revision}`, async (context) => {
      await using server = await start();
      await using proxy = await tokenProxy(server.endpoint, server.token());
      const url = `http://127.0.0.1:${proxy.port}/mcp`;
      const scenarios = await runSuite(["server", "--url", url, "--requirements", revision]);

      const required: string[] = readYaml(requirementsOf(revision)).server;
      const passed = required.filter((scenario) => scenarios.get(scenario)?.some(isBad) === false);
      const checks = [...scenarios].flatMap(([scenario, checks]) => checks.map((check) => ({ scenario, ...check })));
      const failures = checks.filter(isBad);
      const successes = checks.filter(({ status }) => status === "SUCCESS");
      context.diagnostic(
        `${passed.length} of ${required.length} required scenarios pass; ` +
          `in all ${scenarios.size} scenarios, ${successes.length} checks pass and ${failures.length} do not`,
      );

      const expected = expectedFailures(excuses, revision);
      const covers = (entry: string, { scenario, id }: (typeof checks)[number]) =>
        entry === scenario || entry === `${scenario}:${id}`;
      const problems = {
        notRun: required.filter((scenario) => !scenarios.has(scenario)),
        unexpected: failures
          .filter((failure) => !expected.some((entry) => covers(entry, failure)))
          .map(({ scenario, id, errorMessage }) => `${scenario}:${id}: ${errorMessage}`),
        noLongerFailing: expected.filter((entry) => !failures.some((failure) => covers(entry, failure))),
      };
      assert.deepEqual(problems, { notRun: [], unexpected: [], noLongerFailing: [] });
    });
  }
}
