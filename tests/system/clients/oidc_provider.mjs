// Usage: node oidc_provider.mjs SETTINGS.json
// A real authorization server. Its one user, alice, logs in and consents without a page.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const { port, keys, format, clients } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const scopes = ["tools", "admin"];

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients,
  // A client that registers itself can never ask for more of these than it started with. So a scope
  // to step up to is left out here, and belongs to the resource alone.
  scopes: ["tools"],
  jwks: { keys },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: () => ({ tenant: "acme" }),
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource) => ({
        audience: resource,
        scope: scopes.join(" "),
        accessTokenFormat: format,
        jwt: { sign: { alg: keys[0].alg } },
      }),
    },
  },
});

async function approve(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "alice", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, params.scope);
  const outcome = { login: { accountId: "alice" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, outcome);
}

const serve = provider.callback();
createServer((request, response) => {
  console.log(request.method, request.url.split("?")[0]);
  return request.url.startsWith("/interaction/") ? approve(request, response) : serve(request, response);
}).listen(port, "127.0.0.1");
