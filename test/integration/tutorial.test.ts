// Types the tutorial's commands, from starting the fleet to stopping it, and compares what they print with the page.
import { mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { outputOf } from "../../hack/bootstrap/child.mjs";
import { ROOT } from "../../hack/checkout.mjs";
import { stopFleet } from "../../hack/fleet/down.ts";

/** A command that only looks at the fleet. The test types faster than a reader, so it may have to look again. */
const LOOKS = / (get|explain|rollout status) /;

/** An `sh` block is one command. In a `console` block, each `$` line is one, and is followed by what it prints. */
function stepsOf(page: string) {
  return [...page.matchAll(/^```(sh|console)\n(.*?)^```/gms)].flatMap(([, language, body]) => {
    if (language === "sh") return [{ command: body, shown: undefined }];
    return body
      .split(/^\$ /m)
      .slice(1)
      .map((step) => {
        const [command, ...lines] = step.trimEnd().split("\n");
        return { command, shown: lines.join("\n") };
      });
  });
}

/** `…` is any text within its line or, on a line of its own, any number of lines. Columns may vary in width. */
function patternOf(shown: string) {
  const lineOf = (line: string) => line.split(/ +/).map((word) => word.split("…").map(RegExp.escape).join(".*"));
  const lines = shown.split("\n").map((line) => (line === "…" ? "(.*\n)*" : `${lineOf(line).join(" +")}\n`));
  return new RegExp(`^${lines.join("")}$`);
}

test("the tutorial's commands print what it shows", { timeout: 300_000 }, async () => {
  // It stands in for the checkout, so that a developer's own .fleet is left alone.
  const cwd = mkdtempSync(join(tmpdir(), "towline-tutorial-"));
  for (const name of ["package.json", "hack"]) symlinkSync(join(ROOT, name), join(cwd, name));
  onTestFinished(async () => {
    await stopFleet(join(cwd, ".fleet"));
    rmSync(cwd, { recursive: true });
  });
  const steps = stepsOf(readFileSync(join(ROOT, "docs/tutorial.md"), "utf8"));
  expect(steps.filter(({ shown }) => shown)).not.toEqual([]);

  // Each command gets a new shell, which is first told the variables and aliases so far.
  const settings = ["set -e", "shopt -s expand_aliases", 'export KUBECACHEDIR="$PWD/.kube"', "exec 2>&1"];
  for (const { command, shown } of steps) {
    const type = () => outputOf("bash", ["-c", [...settings, command].join("\n")], { cwd, timeoutMs: 120_000 });
    if (shown === undefined) await type();
    else if (LOOKS.test(command))
      await expect.poll(type, { message: command, interval: 500 }).toMatch(patternOf(shown));
    else expect(await type(), command).toMatch(patternOf(shown));
    if (/^(export|alias) /.test(command)) settings.push(command);
  }
});
