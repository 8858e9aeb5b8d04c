// Usage: node typescript_sign_in.mjs CHROMIUM URL [read]
// The official TypeScript client, given nothing but the URL: it signs in, refreshes and steps up.
// With `read`, its user first allows it only to read. It uses DPoP where the endpoint requires that.
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, DpopSession, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { openBrowser, signIn } from "./person.mjs";

const [executablePath, url, firstAccess] = process.argv.slice(2);
const callback = createServer((_, response) => response.end("Done.")).listen(0, "127.0.0.1");
await once(callback, "listening");
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
const { browser, page } = await openBrowser(executablePath);
const saved = {};
const consents = [];

const authProvider = {
  redirectUrl,
  clientMetadata: { client_name: "TypeScript", redirect_uris: [redirectUrl] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (state) => void (saved.discovery = state),
  redirectToAuthorization: (target) => page.goto(target.href),
};

const resource = await fetch(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"));
if ((await resource.json()).dpop_bound_access_tokens_required) {
  const session = await DpopSession.create();
  authProvider.dpop = () => session;
}

let transport;

async function withSignIn(action) {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof UnauthorizedError)) throw error;
    const seen = await signIn(page, "alice", "", consents.length ? undefined : firstAccess);
    if (!seen.url.startsWith(redirectUrl)) throw new Error(await page.innerText("body"), { cause: error });
    consents.push(seen.consents);
    await transport.finishAuth(new URL(seen.url).searchParams);
    return action();
  }
}

try {
  const client = await withSignIn(async () => {
    const fresh = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode: "auto" } });
    transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
    await fresh.connect(transport);
    return fresh;
  });
  const first = saved.tokens.refresh_token;
  saved.tokens.access_token = "expired";
  const whoami = await client.callTool({ name: "whoami" });
  const rotated = saved.tokens.refresh_token !== first;
  const write = { name: "deposit", arguments: { account: "a", amount: 1, idempotency_key: "k" } };
  const admin = await withSignIn(() => client.callTool(firstAccess ? write : { name: "admin" }));
  await client.close();
  const result = { subject: whoami.structuredContent.subject, admin: admin.content[0].text };
  console.log(JSON.stringify({ ...result, consents, rotated, scope: saved.tokens.scope }));
} finally {
  await browser.close();
  callback.close();
}
