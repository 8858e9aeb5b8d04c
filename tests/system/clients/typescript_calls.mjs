// Usage: node typescript_calls.mjs URL HEADERS CALLS [auto|legacy]
// HEADERS is a JSON object, and CALLS a JSON list of [name, arguments].
// Makes the calls with the official TypeScript client, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, headers, calls, mode = "auto"] = process.argv.slice(2);

const client = new Client({ name: "typescript-client", version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: JSON.parse(headers) },
  }),
);

const { tools } = await client.listTools();
const results = [];
for (const [name, values] of JSON.parse(calls)) {
  results.push(await client.callTool({ name, arguments: values }));
}
const revision = client.getNegotiatedProtocolVersion();
await client.close();

console.log(JSON.stringify({ revision, names: tools.map((tool) => tool.name), results }));
