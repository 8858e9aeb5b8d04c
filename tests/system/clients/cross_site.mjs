// Usage: node cross_site.mjs CHROMIUM strict|form_post AUTHORIZE_URL
// Reaches the consent page from another site, and prints it with the requests that led there.
import { createServer } from "node:http";
import { openBrowser } from "./person.mjs";

const [executablePath, way, url] = process.argv.slice(2);

// She is logged in with a strict cookie, and follows a link on the client's site.
async function strict(page) {
  await page.context().addCookies([{ name: "user", value: "alice", url: new URL(url).origin, sameSite: "Strict" }]);
  const site = createServer((_, response) => {
    response.setHeader("Content-Type", "text/html").end(`<a href="${url.replaceAll("&", "&amp;")}">Connect</a>`);
  });
  await new Promise((listening) => site.listen(0, "127.0.0.1", listening).unref());
  await page.goto(`http://127.0.0.1:${site.address().port}/`);
  await page.click("a");
}

// The provider answers with a page that posts a form to the callback.
async function formPost(page) {
  await page.goto(url);
  const form = { ticket: await page.inputValue("input[name=ticket]"), decision: "allow" };
  const away = await page.request.post(new URL("/oauth/upstream", url).href, { form, maxRedirects: 0 });
  await page.goto(`${away.headers().location}&response_mode=form_post`, { waitUntil: "commit" });
}

const { browser, page } = await openBrowser(executablePath, { javaScriptEnabled: way === "form_post" });
try {
  const requests = [];
  page.on("request", (request) => {
    const { origin, pathname } = new URL(request.url());
    if (origin === new URL(url).origin) requests.push(`${request.method()} ${pathname}`);
  });
  await (way === "strict" ? strict : formPost)(page);
  await page.waitForSelector("form[action='/oauth/consent']");
  console.log(JSON.stringify({ requests, page: await page.innerText("main") }));
} finally {
  await browser.close();
}
