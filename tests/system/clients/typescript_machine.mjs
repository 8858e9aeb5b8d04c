// Usage: node typescript_machine.mjs SETTINGS
// The official TypeScript client with no person: by a secret, a key or an assertion, with or without
// DPoP.
import {
  Client,
  ClientCredentialsProvider,
  CrossAppAccessProvider,
  DpopSession,
  PrivateKeyJwtProvider,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";

const { url, issuer, id, secret, key, assertion, dpop, mode = "auto" } = JSON.parse(process.argv[2]);
const options = { clientId: id, clientSecret: secret, expectedIssuer: issuer };

function provider() {
  if (key) return new PrivateKeyJwtProvider({ ...options, privateKey: key, algorithm: "ES256" });
  if (assertion) return new CrossAppAccessProvider({ ...options, assertion: () => assertion });
  return new ClientCredentialsProvider(options);
}

const authProvider = provider();
if (dpop) {
  const session = await DpopSession.create({ alg: dpop });
  authProvider.dpop = () => session;
}
const client = new Client({ name: "typescript", version: "1" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { authProvider }));
const { structuredContent } = await client.callTool({ name: "whoami" });
await client.close();
console.log(JSON.stringify({ ...structuredContent, type: authProvider.tokens().token_type }));
