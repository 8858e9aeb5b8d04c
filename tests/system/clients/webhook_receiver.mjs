// Usage: node webhook_receiver.mjs PORT SECRET
// Takes the webhooks that the Standard Webhooks library verifies. A GET gives all that arrived.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const [port, secret] = process.argv.slice(2);
const webhook = new Webhook(secret);
const received = [];

createServer(async (request, response) => {
  if (request.method === "GET") return response.end(JSON.stringify(received));
  const raw = await text(request).catch(() => null);
  // The sender was killed.
  if (raw === null) return response.destroy();
  try {
    const body = webhook.verify(raw, request.headers);
    if (body.type === "verification") {
      return response.end(JSON.stringify({ challenge: body.challenge }));
    }
    received.push({ ...body, webhookId: request.headers["webhook-id"] });
  } catch (error) {
    received.push({ type: "unverified", error: error.message });
    response.statusCode = 401;
  }
  return response.end();
}).listen(Number(port), "127.0.0.1");
