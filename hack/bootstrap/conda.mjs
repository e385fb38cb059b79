// Installs a package from conda-forge with whichever conda client the user has.
import { basename } from "node:path";
import { outputOf } from "./child.mjs";
import { progress } from "./progress.mjs";
import { findOnPath } from "./search-path.mjs";

const HEARTBEAT_SECONDS = 10;

/**
 * Creates an environment at `dir` that holds the package and what it depends on.
 * @param {{ name: string, version: string }} wanted
 * @param {string} dir
 */
export async function installFromConda({ name, version }, dir) {
  const client = ["micromamba", "mamba", "conda"].map(findOnPath).find(Boolean);
  if (client === undefined) throw new Error("none of micromamba, mamba and conda is on PATH");

  progress(`Installing ${name} ${version} from conda-forge with ${basename(client)}`);
  let seconds = 0;
  const heartbeat = setInterval(() => {
    seconds += HEARTBEAT_SECONDS;
    progress(`Still installing ${name} (${seconds} s)`);
  }, HEARTBEAT_SECONDS * 1000);
  try {
    // The channel goes by name, so that a mirror in the user's conda configuration applies.
    const channel = ["--override-channels", "--channel", "conda-forge"];
    await outputOf(client, ["create", "--yes", "--quiet", "--prefix", dir, ...channel, `${name}==${version}`]);
  } finally {
    clearInterval(heartbeat);
  }
}
