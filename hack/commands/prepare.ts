// npm runs this before it packs the project, and so also when it installs from a git URL.
import { lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { reportFailure } from "../bootstrap/progress.mjs";
import { build } from "../build/build.ts";
import { ROOT } from "../checkout.mjs";

/**
 * For `npm install --global <git URL>`, npm first installs its temporary clone, globally too, which leaves a link to
 * the clone where the package should go. It then unpacks through that link and deletes the clone, package and all.
 */
function unlinkTemporaryClone({
  npm_config_global_prefix: prefix,
  _PACOTE_NO_PREPARE_: inner,
}: NodeJS.ProcessEnv): void {
  if (!prefix || inner || !basename(ROOT).startsWith("git-clone")) return;
  const target = join(prefix, "lib/node_modules/towline");
  if (!lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink() || realpathSync(target) !== realpathSync(ROOT))
    return;
  unlinkSync(target);
  mkdirSync(target);
}

await build()
  .then(() => unlinkTemporaryClone(process.env))
  .catch(reportFailure);
