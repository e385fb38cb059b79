// Where things are in a source checkout. An installed package passes its own paths instead.
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = resolve(fileURLToPath(import.meta.url), "../..");
export const DIST_DIR = join(ROOT, "dist");
export const EXAMPLE_DIR = join(ROOT, "hack/examples");
export const FLEET_DIR = join(ROOT, ".fleet");

/** Where the user typed the command; npm runs scripts in the root. */
export const USER_DIR = process.env.INIT_CWD ?? process.cwd();
