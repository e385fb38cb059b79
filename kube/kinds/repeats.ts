import { digObjects, type JsonObject, jsonEqual } from "../meta/json.ts";
import { dropItems } from "./assigned.ts";

/**
 * `kubectl apply` and `create` accept a list that repeats a key, but server-side apply does not. These rewrite such
 * lists into ones that mean the same.
 */

export function dropRepeatedNames(parent: unknown, key: string): void {
  const names = digObjects(parent, key).map(({ name }) => name);
  dropItems(parent, key, ({ name }, index) => names.indexOf(name) < index);
}

/** The last definition wins. An earlier one that another value refers to stays, under a name of its own. */
function foldEnv(container: JsonObject): void {
  const env = digObjects(container, "env");
  const unused = new Set<JsonObject>();
  for (const [index, variable] of env.entries()) {
    const next = env.findIndex(({ name }, at) => at > index && name === variable.name);
    if (next < 0) continue;
    const reference = `$(${variable.name})`;
    const alias = `${variable.name}_SHADOWED_${index}`;
    let isUsed = false;
    for (const user of env.slice(index + 1, next + 1)) {
      if (typeof user.value !== "string") continue;
      // `$$` is an escaped dollar sign.
      const value = user.value.replace(/\$\$|\$\([^)]*\)/g, (token) => (token === reference ? `$(${alias})` : token));
      isUsed ||= value !== user.value;
      user.value = value;
    }
    if (isUsed) variable.name = alias;
    else unused.add(variable);
  }
  dropItems(container, "env", (variable) => unused.has(variable));
}

/** A port goes only if another says all that it does: a Service may know each by its name. */
function foldPorts(container: JsonObject): void {
  const ports = digObjects(container, "ports");
  const covers = (a: JsonObject, b: JsonObject): boolean => jsonEqual({ ...a, ...b }, a);
  dropItems(container, "ports", (port, index) =>
    ports.some((other, at) => covers(other, port) && (at < index || !covers(port, other))),
  );
}

function foldHostAliases(podSpec: unknown): void {
  const byAddress = Map.groupBy(digObjects(podSpec, "hostAliases"), ({ ip }) => ip);
  for (const aliases of byAddress.values()) {
    const [first, second] = aliases;
    if (first && second) first.hostnames = [...new Set(aliases.flatMap(({ hostnames }) => hostnames ?? []))];
  }
  dropItems(podSpec, "hostAliases", (alias) => byAddress.get(alias.ip)?.[0] !== alias);
}

export function containersOf(podSpec: unknown): JsonObject[] {
  return [...digObjects(podSpec, "initContainers"), ...digObjects(podSpec, "containers")];
}

export function foldRepeats(podSpec: unknown): void {
  dropRepeatedNames(podSpec, "imagePullSecrets");
  foldHostAliases(podSpec);
  for (const container of containersOf(podSpec)) {
    foldEnv(container);
    foldPorts(container);
  }
}
