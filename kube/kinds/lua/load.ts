import type { Scripts } from "./scripts.ts";

/** lua/ runs the scripts of ResourceInterpreterCustomizations. Other code imports only this file of it. */

export type { Compiled, Merged, ScriptSource, Scripts, Shadowed } from "./scripts.ts";

let loading: Promise<Scripts> | undefined;

/** Loads the Lua engine, once. A program that meets no script never calls this, and so pays nothing for it. */
export function loadScripts(): Promise<Scripts> {
  loading ??= import("./scripts.ts")
    .then(({ startScripts }) => startScripts())
    .catch((cause: unknown) => {
      loading = undefined;
      throw new Error("cannot load the Lua engine", { cause });
    });
  return loading;
}
