// Usage: node typescript_client.mjs URL TOKEN
// Drives the testbed with the official TypeScript client, and prints what it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, token] = process.argv.slice(2);
const progress = [];
const questions = [];

const client = new Client(
  { name: "typescript-client", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } },
);
client.setRequestHandler("elicitation/create", async ({ params }) => {
  questions.push(params);
  return { action: "accept", content: { ok: true } };
});
await client.connect(
  new StreamableHTTPClientTransport(new URL(url), { authProvider: { token: async () => token } }),
);

const { tools } = await client.listTools();
const whoami = await client.callTool({ name: "whoami" });
const count = await client.callTool(
  { name: "count", arguments: { n: 3, every_ms: 100 } },
  { onprogress: (report) => progress.push(report.progress) },
);
const confirm = await client.callTool({ name: "confirm", arguments: { item: "lamp" } });
const steps = await client.callTool({ name: "steps", arguments: { n: 3, every_ms: 100 } });
const revision = client.getNegotiatedProtocolVersion();
await client.close();

const names = tools.map((tool) => tool.name);
console.log(JSON.stringify({ revision, names, whoami, count, progress, confirm, questions, steps }));
