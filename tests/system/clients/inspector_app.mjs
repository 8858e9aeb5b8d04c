// Usage: node inspector_app.mjs CHROMIUM LINK
// Opens a link to an app in Inspector's web client, and prints the rows of the view's table.
import { chromium } from "playwright-core";

const [executablePath, link] = process.argv.slice(2);

const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(link);
  // The view is a frame inside the frame of Inspector's sandbox.
  const view = page.getByTestId("apps-form").frameLocator("iframe").frameLocator("iframe");
  await view.locator("meter").first().waitFor({ state: "visible" });
  const rows = await view.locator("tr").allInnerTexts();
  console.log(JSON.stringify(rows.map((row) => row.split(/\s+/))));
} finally {
  await browser.close();
}
