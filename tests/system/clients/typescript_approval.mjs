// Usage: node typescript_approval.mjs CHROMIUM URL TOKEN MODE SCREENSHOT
// The official TypeScript client calls a tool that needs approval, and its user answers in a browser.
// MODE is `url` or `legacy` for a client that can open a page, and `text` for one that cannot.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { openBrowser, tabTo } from "./person.mjs";

const [executablePath, url, token, mode, screenshot] = process.argv.slice(2);
const viewport = { width: 360, height: 740 };
const { browser, page } = await openBrowser(executablePath, { javaScriptEnabled: false, viewport });
const submit = () => Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
const seen = {};

async function approve(link) {
  await page.goto(link);
  await page.fill("input[name=user]", "alice");
  await submit();
  seen.page = await page.innerText("main");
  seen.width = await page.evaluate(() => document.documentElement.scrollWidth);
  await page.screenshot({ path: screenshot, fullPage: true });
  await tabTo(page, "button[value=allow]");
  await submit();
  seen.answered = await page.getByRole("status").innerText();
}

try {
  const capabilities = mode === "text" ? {} : { elicitation: { url: {} } };
  const versionNegotiation = { mode: mode === "legacy" ? "legacy" : "auto" };
  const client = new Client({ name: "typescript", version: "1" }, { capabilities, versionNegotiation });
  let approving;
  if (mode !== "text") {
    client.setRequestHandler("elicitation/create", ({ params }) => {
      approving = approve(params.url);
      return { action: "accept" };
    });
  }
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  const call = { name: "deposit_approved", arguments: { account: mode, amount: 25, idempotency_key: mode } };
  let result = await client.callTool(call);
  if (mode === "text") {
    const { _meta: meta } = result;
    await approve(meta["mcp-axum/approval"]);
    result = await client.callTool(call);
  }
  await approving;
  await client.close();
  console.log(JSON.stringify({ ...seen, result: result.structuredContent }));
} finally {
  await browser.close();
}
