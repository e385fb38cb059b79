import { AxeBuilder } from "@axe-core/playwright";
import type { Locator, Page } from "playwright-core";
import { expect } from "vitest";

export const THEMES = ["light", "dark"] as const;
export const WIDTHS = [420, 1440] as const;

/** Waits until the locator's text, with its white space collapsed, holds this. */
export async function shows(locator: Locator, wanted: string | RegExp): Promise<void> {
  const text = async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ");
  await expect.poll(text).toMatch(wanted);
}

/** A list that grows with each console error, uncaught error and request beyond loopback. */
export function watchForProblems(page: Page): string[] {
  const problems: string[] = [];
  // Chromium reports a violation of the content security policy as a console error.
  page.on("console", (message) => void (message.type() === "error" && problems.push(message.text())));
  page.on("pageerror", (error) => problems.push(error.stack ?? error.message));
  page.on("request", (request) => {
    if (!/^(http:\/\/(127\.0\.0\.1|localhost):|data:)/.test(request.url())) problems.push(`asked for ${request.url()}`);
  });
  return problems;
}

/** What axe finds, one line for each element. */
export async function accessibilityProblems(page: Page): Promise<string[]> {
  // The page has no frames, and so needs no second tab in which to merge their results.
  const builder = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"], preload: false });
  const { violations } = await builder.analyze();
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`));
}
