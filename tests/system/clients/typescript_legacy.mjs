// Usage: node typescript_legacy.mjs URL TOKEN
// Drives the testbed with `@modelcontextprotocol/sdk` 1.x, and prints what it saw.
// A URL that ends in /sse gets the HTTP+SSE transport.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [url, token] = process.argv.slice(2);
const seen = { progress: [], questions: [], resumptions: 0 };
const isSse = url.endsWith("/sse");
const listening = Promise.withResolvers();

// Breaks the stream of `count` after its first report, as a network would.
async function breakingFetch(target, init) {
  const resumes = new Headers(init?.headers).has("last-event-id");
  seen.resumptions += resumes;
  const response = await fetch(target, init);
  if (init?.method !== "POST") listening.resolve();
  if (isSse || !init?.body?.includes('"count"')) return response;
  const breaker = new TransformStream({
    transform(chunk, stream) {
      stream.enqueue(chunk);
      if (new TextDecoder().decode(chunk).includes("notifications/progress")) stream.terminate();
    },
  });
  return new Response(response.body.pipeThrough(breaker), response);
}

const client = new Client(
  { name: "typescript-legacy", version: "1" },
  { capabilities: { elicitation: {} } },
);
client.setRequestHandler(types.ElicitRequestSchema, async ({ params }) => {
  seen.questions.push(params);
  return { action: "accept", content: { ok: true } };
});
const updated = Promise.withResolvers();
client.setNotificationHandler(types.ResourceUpdatedNotificationSchema, ({ params }) =>
  updated.resolve(params.uri),
);
const Transport = isSse ? SSEClientTransport : StreamableHTTPClientTransport;
const transport = new Transport(new URL(url), {
  requestInit: { headers: { Authorization: `Bearer ${token}` } },
  fetch: breakingFetch,
});
await client.connect(transport);
await listening.promise;

await client.ping();
seen.names = (await client.listTools()).tools.map((tool) => tool.name);
seen.whoami = await client.callTool({ name: "whoami" });
seen.numbers = await client.callTool({ name: "numbers" });
seen.count = await client.callTool({ name: "count", arguments: { n: 5, every_ms: 400 } }, undefined, {
  onprogress: (report) => seen.progress.push(report.progress),
});
seen.confirm = await client.callTool({ name: "confirm", arguments: { item: "lamp" } });
seen.steps = await client.callTool({ name: "steps", arguments: { n: 3, every_ms: 100 } });
await client.subscribeResource({ uri: "test://notes/7" });
await client.callTool({ name: "touch", arguments: { uri: "test://notes/7" } });
seen.updated = await updated.promise;
// The HTTP+SSE transport has no getter for this.
seen.revision = transport.protocolVersion ?? transport["_protocolVersion"];
await transport.terminateSession?.();
await client.close();
console.log(JSON.stringify(seen));
