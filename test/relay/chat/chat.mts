// A chat's connector, on the official MCP client. It signs in to the relay at its first
// argument with the owner's consent code, its second. Then each line on stdin is a call
// of a tool, and each line on stdout is the result.
import { createInterface } from "node:readline";

import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import { CallToolRequestParamsSchema } from "@modelcontextprotocol/sdk/types.js";

const [address = "", consent = ""] = process.argv.slice(2);
const redirectUrl = "http://127.0.0.1/callback";
const kept: { client?: OAuthClientInformationMixed; tokens?: OAuthTokens; verifier: string; code: string } = {
  verifier: "",
  code: "",
};

const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "Chat",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  // The owner's part: fill in the consent page, and be sent back.
  async redirectToAuthorization(page) {
    const reply = await fetch(page, { method: "POST", body: new URLSearchParams({ code: consent }), redirect: "manual" });
    const back = reply.headers.get("location");
    if (back === null) throw new Error(`consent was refused with ${reply.status}`);
    kept.code = new URL(back).searchParams.get("code") ?? "";
  },
};

const transport = (): StreamableHTTPClientTransport => new StreamableHTTPClientTransport(new URL(address), { authProvider });
const client = new Client({ name: "chat", version: "1" });

const stranger = transport();
const refusal: unknown = await client.connect(stranger).catch((error: unknown) => error);
if (!(refusal instanceof UnauthorizedError)) throw new Error("the relay should ask for a sign-in", { cause: refusal });
await stranger.finishAuth(kept.code);
await client.connect(transport());
await client.listTools(); // From here on, the client checks each result against its tool's schema.

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(CallToolRequestParamsSchema.parse(JSON.parse(line)))));
}
await client.close();
