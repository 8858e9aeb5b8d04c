// Usage: node console.mjs CHROMIUM JOURNEY URL SCREENSHOTS [NAME PASSWORD]...
// An operator who uses the console with no scripts. Each journey asserts what it should see, and
// leaves screenshots in a folder.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { openBrowser } from "./person.mjs";

const [executablePath, journey, url, folder, ...credentials] = process.argv.slice(2);
const says = (page, words) => page.getByText(words).filter({ visible: true }).first().waitFor();
const follow = (page, target) => Promise.all([page.waitForEvent("load"), target.click()]);
const open = (page, name) => follow(page, page.getByRole("banner").getByRole("link", { name }));
const press = (page, name, within = page) => follow(page, within.getByRole("button", { name }).first());

async function look(page, name) {
  for (const [width, colorScheme] of [[360, "dark"], [1280, "light"]]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const picture = await page.screenshot({ path: `${folder}/console-${name}-${colorScheme}.png`, fullPage: true });
    assert.equal(picture.readUInt32BE(16), width, `${name} is wider than the screen`);
    const overflows = (all) => all.some((box) => box.scrollWidth > box.clientWidth);
    assert.ok(!(await page.locator("section").evaluateAll(overflows)), `${name} scrolls sideways at ${width} px`);
  }
  assert.equal(await page.locator("script, img").count(), 0);
}

async function logIn(page, name, password) {
  await page.fill("input[name=name]", name);
  await page.fill("input[name=password]", password);
  await press(page, "Log in");
}

const journeys = {
  async helpdesk(page) {
    await page.goto(`${url}?page=log`);
    await logIn(page, ...credentials.slice(0, 2));
    await says(page, "The console did not open");
    await follow(page, page.getByRole("link", { name: "Log in" }));
    await logIn(page, ...credentials.slice(2));
    await page.getByRole("textbox", { name: "Tool" }).fill("create_ticket");
    await press(page, "Filter");
    assert.equal(await page.locator("tbody tr").count(), 1);
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export CSV").click()]);
    assert.match(await readFile(await download.path(), "utf8"), /^.time,kind,.*\r\n.*,"create_ticket",ok,.*\r\n$/);

    await page.getByRole("button", { name: "Details" }).click();
    await follow(page, page.getByRole("link", { name: "Turn off this tool" }));
    await page.getByRole("form", { name: "A tool" }).getByLabel("Reason").fill("We are moving the tickets.");
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
    await says(page, "It holds on every instance");
    await open(page, "Overview");
    await says(page, "1 switch is off");
    assert.equal(await page.getByRole("img", { name: /^(Calls|Errors and refusals|Latency)\. Highest at/ }).count(), 3);
    await look(page, "overview");
  },

  // Every name is hostile, and each request goes to the other instance.
  async hostile(page) {
    await page.goto(url);
    await says(page, "<img src=x>");
    await look(page, "hostile-overview");
    for (const name of ["Activity", "Webhooks", "Tasks"]) {
      await open(page, name);
      await says(page, "<img src=x>");
      await look(page, `hostile-${name.toLowerCase()}`);
    }
    await press(page, "Cancel");
    await says(page, "The task is cancelled");

    await open(page, "Switches");
    const form = page.getByRole("form", { name: "A client" });
    for (const label of ["Client id", "For one tenant", "Reason"]) await form.getByLabel(label).fill(credentials[0]);
    await press(page, "Turn off", form);
    await says(page, "<img src=x>");
    await look(page, "hostile-switches");
    await press(page, "Turn on");
    await says(page, "Everything is on");
    await open(page, "Tools");
    await says(page, "The exact JSON");
    assert.equal(new URL(page.url()).pathname, new URL(url).pathname);
  },
};

const { browser, page } = await openBrowser(executablePath);
try {
  const [origins, blocked] = [new Set(), []];
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  page.on("console", (message) => message.text().includes("Content Security Policy") && blocked.push(message.text()));
  await journeys[journey](page);
  console.log(JSON.stringify({ origins: [...origins], blocked }));
} finally {
  await browser.close();
}
