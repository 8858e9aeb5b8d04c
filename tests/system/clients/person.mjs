// Usage: node person.mjs CHROMIUM URL [NAME PASSWORD]
// A person who logs in and allows what she is asked, with a keyboard and no scripts. Prints the
// consent pages that were shown, and the last URL.
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export async function openBrowser(executablePath, options = { javaScriptEnabled: false }) {
  const browser = await chromium.launch({ executablePath });
  return { browser, page: await browser.newPage(options) };
}

export async function tabTo(page, selector) {
  for (let presses = 0; !(await page.locator(`${selector}:focus`).count()); presses++) {
    if (presses === 30) throw new Error(`the keyboard does not reach ${selector}`);
    await page.keyboard.press("Tab");
  }
}

// Goes on from the page that is open, until one has no form to answer.
export async function signIn(page, name = "alice", password = "", access = undefined) {
  const consents = [];
  const submit = () => Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  for (;;) {
    if (await page.locator("input[name=user]").count()) {
      await page.fill("input[name=user]", name);
    } else if (await page.locator("input[name=company]").count()) {
      if (await page.getByRole("alert").count()) throw new Error("the company is unknown");
      await page.fill("input[name=company]", `${name}@Acme`);
    } else if (await page.locator("input[name=password]").count()) {
      if (await page.getByRole("alert").count()) throw new Error("the login was refused");
      await page.fill("input[name=name]", name);
      await page.fill("input[name=password]", password);
    } else if (await page.locator("button[name=decision]").count()) {
      consents.push(await page.innerText("main"));
      if (access) await page.check(`input[name=access][value=${access}]`);
      await tabTo(page, "button[value=allow]");
    } else {
      return { consents, url: page.url() };
    }
    await submit();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { browser, page } = await openBrowser(process.argv[2]);
  try {
    await page.goto(process.argv[3]);
    console.log(JSON.stringify(await signIn(page, ...process.argv.slice(4))));
  } finally {
    await browser.close();
  }
}
