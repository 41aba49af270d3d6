// Runs the official conformance suite, and reads the checks that it saved.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempDisposableSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";

const PROGRAM = join(import.meta.dirname, "../node_modules/.bin/conformance");

export interface Check {
  id: string;
  status: "SUCCESS" | "FAILURE" | "WARNING" | "SKIPPED" | "INFO";
  errorMessage?: string;
}

/** Gives each scenario's checks. The suite waits while `onLine` acts on a line that it printed. */
export async function runSuite(flags: string[], onLine?: (line: string) => Promise<void>) {
  using output = mkdtempDisposableSync(join(tmpdir(), "pawl-conformance-"));
  using suite = spawn(PROGRAM, [...flags, "--output-dir", output.path], { stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(suite, "close");
  for await (const line of createInterface(suite.stdout)) await onLine?.(line);
  await ended;

  const scenarios = new Map<string, Check[]>();
  for (const file of globSync("*/checks.json", { cwd: output.path })) {
    // A folder is named <kind>-<scenario>-<time>.
    const scenario = dirname(file).replace(/^(authorization-)?server-|-\d{4}-\d\d-\d\dT.*$/g, "");
    scenarios.set(scenario, JSON.parse(readFileSync(join(output.path, file), "utf8")));
  }
  return scenarios;
}

/** The file in which the suite lists what a revision requires. */
export function requirementsOf(revision: string): string {
  return join(import.meta.dirname, `../node_modules/@modelcontextprotocol/conformance/requirements/${revision}.yaml`);
}
