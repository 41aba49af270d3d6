// The suite sends no token, and Pawl has no way to turn authentication off.

import { request } from "node:http";
import { pipeline } from "node:stream";
import { type Listening, listen } from "../typescript/harness/loopback.ts";

/** Adds a token. Every other header, Host and Origin included, passes as it was written. */
export function tokenProxy(upstream: URL, token: string): Promise<Listening> {
  return listen((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${token}`];
    const forwarded = request(upstream, { method: incoming.method, path: incoming.url, headers }, (response) => {
      outgoing.writeHead(response.statusCode ?? 502, response.rawHeaders).flushHeaders();
      pipeline(response, outgoing, () => {});
    });
    forwarded.on("error", () => outgoing.destroy());
    incoming.pipe(forwarded);
  });
}
