// Runs the end-to-end suite on the first provider of clusters that this machine has. Arguments go to vitest.
import { join } from "node:path";
import { runToEnd } from "../bootstrap/child.mjs";
import { ensurePrograms, pathWith } from "../bootstrap/programs.mjs";
import { progress, reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { ROOT } from "../checkout.mjs";
import { chooseProvider } from "../e2e/providers.ts";

try {
  const { name, provider } = await chooseProvider();
  progress(`Clusters come from the provider "${name}"`);
  const tools = await ensurePrograms(["kubectl", "helm"]);
  await build();
  await provider.prepare();

  const env = { ...process.env, PATH: pathWith(Object.values(tools)), TOWLINE_E2E_PROVIDER: name };
  const args = ["run", "--config=test/e2e/vitest.config.ts", ...process.argv.slice(2)];
  process.exitCode = await runToEnd(join(ROOT, "node_modules/.bin/vitest"), args, { cwd: ROOT, env });
} catch (error) {
  reportFailure(error);
}
