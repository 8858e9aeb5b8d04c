// Usage: node browsing.mjs CHROMIUM JOURNEY ORIGIN SCREENSHOTS [NAME PASSWORD]...
// A person who clicks through sign-in as people do, on a screen 360 px wide. Each journey asserts
// what it should see, and leaves screenshots in a folder.
import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { openBrowser, tabTo } from "./person.mjs";

const [executablePath, journey, origin, folder, ...credentials] = process.argv.slice(2);
const ALLOW = "button[value=allow]";
const CANCEL = "button[value=deny]";
const post = (path, body) => fetch(origin + path, { method: "POST", body }).then((reply) => reply.json());

// The client. It redeems each code that it hears of, and is slow to show its own page.
const requests = new Map();
const site = createServer(async (request, response) => {
  const { pathname, searchParams: reply } = new URL(request.url, origin);
  const asked = requests.get(reply.get("state"));
  response.setHeader("Content-Type", "text/html");
  if (pathname === "/frame") return response.end(`<iframe src="${origin}/oauth/apps"></iframe>`);
  if (!asked) return response.end();
  const form = { grant_type: "authorization_code", client_id: asked.id, code: reply.get("code"), code_verifier: asked.verifier };
  asked.heard.push(reply.has("code") ? await post("/oauth/token", new URLSearchParams(form)) : { error: reply.get("error") });
  await sleep(asked.delay);
  response.end("<main>Back at the client</main>");
}).listen(0, "127.0.0.1");
await once(site, "listening");
const clientOrigin = `http://127.0.0.1:${site.address().port}`;

// It registers anew each time.
async function ask({ name = "Claude Code", scope = "", delay = 0 } = {}) {
  const { client_id: id } = await post("/oauth/register", JSON.stringify({ client_name: name, redirect_uris: [`${clientOrigin}/back`] }));
  const [state, verifier] = [randomUUID(), randomUUID().repeat(2)];
  const code_challenge = createHash("sha256").update(verifier).digest("base64url");
  const query = new URLSearchParams({ response_type: "code", client_id: id, state, scope, code_challenge, code_challenge_method: "S256" });
  return requests.set(state, { id, verifier, delay, heard: [], url: `${origin}/oauth/authorize?${query}` }).get(state);
}

const claims = (tokens) => JSON.parse(Buffer.from(tokens.access_token.split(".")[1], "base64url"));
const refresh = (tokens) => post("/oauth/token", new URLSearchParams({ grant_type: "refresh_token", refresh_token: tokens.refresh_token }));
const says = (page, words) => page.getByText(words).first().waitFor();

async function press(page, selector, key = "Enter") {
  await page.waitForSelector(selector);
  await tabTo(page, selector);
  await page.keyboard.press(key);
}

async function logIn(page, name, password) {
  await page.fill(password ? "input[name=name]" : "input[name=user]", name);
  if (password) await page.fill("input[name=password]", password);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

// Playwright holds its mouse back while a page is loading, and a person does not.
async function doubleClick(page, selector, gap) {
  await page.locator(selector).scrollIntoViewIfNeeded();
  const { x, y } = await page.locator(selector).boundingBox();
  const device = await page.context().newCDPSession(page);
  const click = (clickCount) =>
    ["mousePressed", "mouseReleased"].map((type) =>
      device.send("Input.dispatchMouseEvent", { type, x: x + 9, y: y + 9, button: "left", clickCount }),
    );
  await Promise.all([...click(1), sleep(gap).then(() => Promise.all(click(2)))]);
}

async function look(page, name) {
  const seen = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const picture = await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png`, fullPage: true });
    assert.equal(picture.readUInt32BE(16), 360, `${name} is wider than the screen`);
    seen.push(picture);
  }
  assert.notDeepEqual(...seen, `${name} has no dark form`);
  assert.equal(await page.locator("meta[name=viewport]").count(), 1);
  assert.equal(await page.locator("script").count(), 0);
}

const journeys = {
  async clicks(page) {
    await page.goto((await ask()).url);
    await logIn(page, "alice");
    for (const gap of [0, 40, 250]) {
      const allowed = await ask({ delay: 500 });
      await page.goto(allowed.url);
      await doubleClick(page, ALLOW, gap);
      await says(page, /is connected|Back at the client/);
      assert.equal(allowed.heard.length, 1);
      assert.ok((await refresh(allowed.heard[0])).access_token);

      const cancelled = await ask({ delay: 500 });
      await page.goto(cancelled.url);
      await doubleClick(page, CANCEL, gap);
      await says(page, "Back at the client");
      assert.equal(cancelled.heard[0].error, "access_denied");
    }

    const tab = await page.context().newPage();
    for (const [first, second, words] of [[ALLOW, CANCEL, "is connected"], [CANCEL, ALLOW, "You cancelled"]]) {
      const asked = await ask();
      for (const each of [page, tab]) await each.goto(asked.url);
      await press(page, first);
      await says(page, "Back at the client");
      await page.goBack();
      await says(page, words);
      await press(tab, second);
      await says(tab, words);
      assert.equal(asked.heard.length, 1);
    }
    await look(tab, "answered");

    const asked = await ask();
    for (const each of [page, tab]) await each.goto(asked.url);
    await tab.getByText("Not you?").click();
    await logIn(tab, "bob");
    await says(tab, "bob");
    await press(page, ALLOW);
    await says(page, "no longer logged in");
    await look(page, "problem");
    const other = await ask();
    await page.goto(other.url);
    await tab.getByText("Not you?").click();
    await logIn(tab, "carol");
    await press(page, CANCEL);
    await says(page, "Back at the client");
    assert.deepEqual(other.heard, [{ error: "access_denied" }]);
  },

  async helpdesk(page) {
    const asked = await ask({ scope: "helpdesk:read helpdesk:write" });
    await page.goto(asked.url);
    await look(page, "login");
    await logIn(page, ...credentials.slice(2));
    await press(page, "a[href^='/logout']");
    await logIn(page, ...credentials.slice(0, 2));
    await says(page, "Claude Code wants to use your Helpdesk account");
    await look(page, "consent");
    await press(page, "input[name=access]", "ArrowDown");
    await press(page, "input[value='helpdesk:write']", "Space");
    await press(page, ALLOW);
    await says(page, "Back at the client");
    const { scope, read_only } = claims(asked.heard[0]);
    assert.deepEqual([scope, read_only], ["helpdesk:read", true]);

    const name = `<img src=x onerror=alert(1)>${"W".repeat(52)}`;
    const odd = [await ask({ name }), await ask({ name })];
    for (const { url } of odd) {
      await page.goto(url);
      await look(page, "odd-name");
      await press(page, ALLOW);
      await says(page, "Back at the client");
    }
    await page.goto(`${clientOrigin}/frame`);
    assert.equal(await page.frameLocator("iframe").getByText("Connected apps").count(), 0);

    await page.goto(`${origin}/login`);
    await look(page, "logged-in");
    await page.getByText("Connected apps").click();
    await says(page, "It may only read");
    assert.deepEqual(await page.locator("h2").allInnerTexts(), [name, "Claude Code"]);
    await look(page, "apps");
    await press(page, "button[name=disconnect]");
    await says(page, "is disconnected");
    for (const { heard } of odd) assert.equal((await refresh(heard[0])).error, "invalid_grant");
    assert.ok((await refresh(asked.heard[0])).access_token);

    await page.goto(`${origin}/login`);
    await page.getByText("Log out").click();
    await page.goto(`${origin}/oauth/apps`);
    await says(page, "Log in to the helpdesk");
  },

  async upstream(page) {
    const asked = await ask();
    await page.goto(asked.url);
    await look(page, "before-the-provider");
    await press(page, ALLOW);
    await says(page, "Not you?");
    const shown = await page.innerText("main");
    await page.reload();
    assert.equal(await page.innerText("main"), shown);
    await page.goto(`${clientOrigin}/elsewhere`);
    await page.goBack();
    assert.equal(await page.innerText("main"), shown);
    await page.goBack();
    await press(page, ALLOW);
    await says(page, "Not you?");
    await page.getByText("Not you?").click();
    await says(page, "Continue with");
    await press(page, ALLOW);
    await says(page, "Not you?");
    await press(page, ALLOW);
    await says(page, "Back at the client");
    await page.goBack();
    await says(page, "is connected");

    await page.getByText("connected apps").click();
    await press(page, "button[name=disconnect]");
    await says(page, "No app is connected");
    assert.equal((await refresh(asked.heard[0])).error, "invalid_grant");
  },

  async single_page(page) {
    const asked = await ask();
    await page.goto(asked.url);
    await logIn(page, "alice");
    await says(page, "alice");
    await page.getByText("Not you?").click();
    await logIn(page, "bob");
    await says(page, "bob");
    await page.reload();
    await press(page, ALLOW);
    await says(page, "Back at the client");
    assert.equal(claims(asked.heard[0]).sub, "bob");

    await page.goto(`${origin}/oauth/apps`);
    await press(page, "button[name=disconnect]");
    await says(page, "No app is connected");
    assert.equal((await refresh(asked.heard[0])).error, "invalid_grant");
    await page.evaluate(() => (localStorage.token = "app-carol"));
    await page.goto(`${origin}/oauth/apps`);
    await says(page, "carol");
  },
};

const { browser } = await openBrowser(executablePath);
try {
  const viewport = { width: 360, height: 640 };
  const context = await browser.newContext({ viewport, javaScriptEnabled: journey === "single_page" });
  await journeys[journey](await context.newPage());
  console.log(JSON.stringify({ requests: requests.size }));
} finally {
  await browser.close();
  site.close();
}
