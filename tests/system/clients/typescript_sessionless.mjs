// Usage: node typescript_sessionless.mjs URL
// Drives a sessionless testbed with `@modelcontextprotocol/sdk` 1.x, and prints what it saw.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const seen = { progress: [] };
const client = new Client({ name: "typescript-sessionless", version: "1" });
const transport = new StreamableHTTPClientTransport(new URL(process.argv[2]));
await client.connect(transport);

await client.ping();
seen.session = transport.sessionId ?? null;
seen.names = (await client.listTools()).tools.map((tool) => tool.name);
seen.typed = await client.callTool({ name: "typed", arguments: { n: "5", userId: "a\u2028b" } });
seen.count = await client.callTool({ name: "count", arguments: { n: 3, every_ms: 100 } }, undefined, {
  onprogress: (report) => seen.progress.push(report.progress),
});
await client.close();
console.log(JSON.stringify(seen));
