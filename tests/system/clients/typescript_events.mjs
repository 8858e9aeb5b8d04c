// Usage: node typescript_events.mjs URL TOKEN
// Subscribes in each mode with the official TypeScript client, and prints the amounts that it got.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventsClientExtension } from "@modelcontextprotocol/client/ext/events";

const [url, token] = process.argv.slice(2);
const problems = [];

const receiver = createServer(async (request, response) => {
  const { method, headers } = request;
  const body = await text(request);
  const reply = await handle(new Request("http://receiver/", { method, headers, body }));
  response.writeHead(reply.status).end(await reply.text());
}).listen(0, "127.0.0.1");
await once(receiver, "listening");

const events = new EventsClientExtension({
  webhook: { url: `http://127.0.0.1:${receiver.address().port}/hook` },
});
const handle = events.createWebhookHandler();
const client = new Client(
  { name: "typescript-events", version: "1" },
  { extensions: [events], versionNegotiation: { mode: "auto" } },
);
client.onerror = (error) => problems.push(error.message);
await client.connect(
  new StreamableHTTPClientTransport(new URL(url), { authProvider: { token: async () => token } }),
);

const deposit = (account, amount) =>
  client.callTool({
    name: "deposit",
    arguments: { account, amount, idempotency_key: crypto.randomUUID() },
  });

async function take(subscription, count) {
  const amounts = [];
  for await (const event of subscription) {
    if (amounts.push(event.data.amount) === count) break;
  }
  return amounts.toSorted();
}

async function drive(delivery) {
  const account = crypto.randomUUID();
  const onGap = () => problems.push(`a gap in ${delivery}`);
  const options = { name: "deposit.made", arguments: { account }, delivery, onGap };
  const first = await events.subscribe(options);
  const { cursor } = first;
  await deposit(account, 1);
  await deposit("another", 9);
  await deposit(account, 2);
  const live = await take(first, 2);
  await deposit(account, 3);
  const replayed = await take(await events.subscribe({ ...options, cursor }), 3);
  return [first.deliveryMode, { live, replayed }];
}

const listed = (await events.list()).events;
const modes = Object.fromEntries(await Promise.all(["poll", "push", "webhook"].map(drive)));
const report = JSON.stringify({ listed, modes, problems });
await client.close();
receiver.close();
console.log(report);
