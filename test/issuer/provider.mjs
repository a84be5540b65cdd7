// oidc-provider on a free port of loopback, which it prints. Its sign-in page is a link for each account.
import { createServer } from "node:http";
import { createRequire } from "node:module";

/** @type {typeof import("oidc-provider")} */
const { Provider } = createRequire(new URL("../tools/", import.meta.url))("oidc-provider");

/** @type {{key: import("oidc-provider").JWK, client: string, secret: string, accounts: Record<string, Record<string, unknown>>}} */
const { key, client, secret, accounts } = JSON.parse(process.argv[2] ?? "");

const server = createServer();
await new Promise((listening) => server.listen(0, "127.0.0.1", () => listening(null)));
const url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;

const provider = new Provider(url, {
  // A native client's redirect may have any port of loopback.
  clients: [{ client_id: client, client_secret: secret, application_type: "native", redirect_uris: ["http://localhost/signin/callback"] }],
  jwks: { keys: [key] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ ...accounts[sub], sub }) }),
});
const protocol = provider.callback();

/** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response */
async function interact(request, response) {
  const accountId = new URL(request.url ?? "", url).searchParams.get("as");
  if (accountId === null) {
    const links = [...Object.keys(accounts), "nobody"].map((name) => `<p><a id="${name}" href="?as=${name}">${name}</a>`);
    response.writeHead(200, { "Content-Type": "text/html" }).end(links.join(""));
  } else if (accountId in accounts) {
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId, clientId: client });
    grant.addOIDCScope(String(params.scope));
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  } else {
    await provider.interactionFinished(request, response, { error: "access_denied" });
  }
}

server.on("request", (request, response) => void (request.url?.startsWith("/interaction/") ? interact : protocol)(request, response));
console.log(`issuer ${url}`);
