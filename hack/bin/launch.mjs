// Starts a bundled program of the installed package. Like bootstrap/, this runs on Node 20.
import { fileURLToPath } from "node:url";
import { runToEnd } from "../bootstrap/child.mjs";
import { ensurePrograms } from "../bootstrap/programs.mjs";
import { reportFailure } from "../bootstrap/progress.mjs";

/**
 * In this process where its Node will do, and otherwise under a Node 24 that is installed for the purpose.
 * @param {"towline" | "towline-hub" | "towline-agent"} name
 */
export async function launch(name) {
  const bundle = new URL(`../../dist/${name}.js`, import.meta.url);
  try {
    if (Number.parseInt(process.versions.node, 10) >= 24) return await import(bundle.href);
    const { node } = await ensurePrograms(["node"]);
    process.exitCode = await runToEnd(node, [fileURLToPath(bundle), ...process.argv.slice(2)], { childDecides: true });
  } catch (error) {
    reportFailure(error);
  }
}
