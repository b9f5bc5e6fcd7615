// Generates pages with `bir`, and opens them in a browser. The variables BIR, CHROMIUM and FIREFOX override the executables.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { requireTool } from "../../tools/javascript/require.mjs";

const { chromium } = requireTool("playwright-core");

const bir = resolve(process.env.BIR ?? "target/debug/bir");
const findExecutable = (name) => execFileSync("sh", ["-c", 'command -v "$0"', name]).toString().trim();

/** Playwright drives only its own build of Firefox, so the installed one is driven by Puppeteer. */
export function launchFirefox() {
  const executablePath = findExecutable(process.env.FIREFOX ?? "firefox-esr");
  return requireTool("puppeteer-core").launch({ browser: "firefox", executablePath, timeout: 120_000 });
}

export async function launchBrowser() {
  const directory = mkdtempSync(join(tmpdir(), "bir-viewer-"));
  const browser = await chromium.launch({ executablePath: findExecutable(process.env.CHROMIUM ?? "chromium") });
  let pageCount = 0;
  return {
    trail: join(directory, "saved.trail"),

    /** Runs `bir` with `args` and `--html`, checks its exit code, and returns the URL of the page. */
    generatePage(args, exitCode) {
      const file = join(directory, `${pageCount++}.html`);
      const trail = args[0] === "check" ? ["--trail", this.trail] : [];
      const result = spawnSync(bir, [...args, ...trail, "--html", file], { encoding: "utf8" });
      if (result.status !== exitCode) throw new Error(`bir exited with ${result.status}: ${result.error ?? result.stdout + result.stderr}`);
      return pathToFileURL(file).href;
    },

    /** `errors` collects script errors, dialogs, and requests for anything but the page. */
    async open(url, options = {}) {
      const page = await browser.newPage({ viewport: { width: 1440, height: 860 }, offline: true, ...options });
      const errors = [];
      page.on("pageerror", (error) => errors.push(error.stack));
      page.on("console", (message) => errors.push(message.text()));
      page.on("dialog", (dialog) => errors.push(dialog.message()));
      page.on("request", (request) => request.url() === url || errors.push(request.url()));
      await page.goto(url);
      return { page, errors };
    },

    async close() {
      await browser.close();
      rmSync(directory, { recursive: true });
    },
  };
}
