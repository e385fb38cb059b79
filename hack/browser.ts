import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "google-chrome", "chromium-browser"];

/** Starts the machine's own Chromium, without a window. Nothing is downloaded. */
export function launchChromium(): Promise<Browser> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  const executablePath = process.env.TOWLINE_CHROMIUM ?? onPath;
  if (executablePath === undefined) {
    throw new Error(
      `no browser: none of ${NAMES.join(", ")} is on PATH. Install one, as with "apt-get install chromium", or give its path in TOWLINE_CHROMIUM`,
    );
  }
  return chromium.launch({ executablePath });
}
