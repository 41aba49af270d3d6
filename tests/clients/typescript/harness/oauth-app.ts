// What an application gives the SDK for OAuth: storage, and a loopback address to come back to.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { OAuthClientProvider } from "@modelcontextprotocol/sdk/client/auth.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import { type Listening, listen } from "./loopback.ts";
import type { Person } from "./person.ts";

export class OAuthApp implements OAuthClientProvider, AsyncDisposable {
  /** Every page that the SDK asked to open. */
  readonly opened: URL[] = [];
  readonly #name: string;
  readonly #callback: Listening;
  #client?: OAuthClientInformationMixed;
  #tokens?: OAuthTokens;
  #verifier = "";

  static async named(name: string): Promise<OAuthApp> {
    return new OAuthApp(name, await listen((_, response) => response.end("You may close this page.")));
  }

  private constructor(name: string, callback: Listening) {
    this.#name = name;
    this.#callback = callback;
  }

  get redirectUrl() {
    return `http://127.0.0.1:${this.#callback.port}/callback`;
  }

  get clientMetadata() {
    return {
      client_name: this.#name,
      redirect_uris: [this.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    };
  }

  get consentPage(): URL {
    return this.opened.at(-1) ?? assert.fail("the SDK opened no page");
  }

  /** Presses a button of the consent page, and gives what the browser brought back. */
  async answer(person: Person, decision: "Allow" | "Deny"): Promise<URLSearchParams> {
    await person.press(decision);
    await person.page.waitForURL((url) => url.href.startsWith(this.redirectUrl));
    const answer = new URL(person.page.url()).searchParams;
    assert.equal(answer.get("state"), this.consentPage.searchParams.get("state"));
    assert.equal(answer.get("iss"), this.consentPage.origin);
    return answer;
  }

  state() {
    return randomUUID();
  }

  clientInformation() {
    return this.#client;
  }

  saveClientInformation(client: OAuthClientInformationMixed) {
    this.#client = client;
  }

  tokens() {
    return this.#tokens;
  }

  saveTokens(tokens: OAuthTokens) {
    this.#tokens = tokens;
  }

  invalidateCredentials(which: string) {
    if (which === "all" || which === "tokens") this.#tokens = undefined;
    if (which === "all" || which === "client") this.#client = undefined;
  }

  codeVerifier() {
    return this.#verifier;
  }

  saveCodeVerifier(verifier: string) {
    this.#verifier = verifier;
  }

  redirectToAuthorization(url: URL) {
    this.opened.push(url);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#callback[Symbol.asyncDispose]();
  }
}
