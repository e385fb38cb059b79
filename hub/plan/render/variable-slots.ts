import { isUtf8 } from "node:buffer";
import type { Overriders } from "../../../kube/api/override-policy.ts";
import type { KindRules } from "../../../kube/kinds/rules.ts";
import { dig, isObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import type { Budget } from "./budget.ts";
import { formatPointer } from "./override/pointer.ts";
import { type Part, parseText } from "./variable-text.ts";

/** Finds the strings that hold cluster variables. That is done once for a render, however many clusters there are. */

type Path = readonly string[];

export interface Slot {
  readonly path: Path;
  readonly parts: readonly Part[];
  /** The parts are those of the decoded text. */
  readonly isBase64: boolean;
}

export interface Slots {
  readonly slots: readonly Slot[];
  /** The variables that they name. */
  readonly names: readonly string[];
  /** The first mistake, in words that hold none of a Secret's data. */
  readonly mistake: string | undefined;
}

export const NO_SLOTS: Slots = { slots: [], names: [], mistake: undefined };

interface Terms {
  readonly isSecret: boolean | undefined;
  readonly isBase64: (path: Path) => boolean;
  /** Why no variable may stand at a path. */
  readonly whyFixed: (path: Path) => string | undefined;
}

const MAX_PATH_SHOWN = 200;

export function shownPath(path: Path): string {
  return `"${formatPointer(path).slice(0, MAX_PATH_SHOWN)}"`;
}

/** Undefined for binary data. */
export function decodeText(base64: string): string | undefined {
  const bytes = Buffer.from(base64, "base64");
  return isUtf8(bytes) ? bytes.toString() : undefined;
}

function scan(root: unknown, terms: Terms, budget: Budget): Slots {
  const slots: Slot[] = [];
  const names = new Set<string>();
  const path: string[] = [];
  let mistake: string | undefined;

  function read(stored: string, isKey: boolean): void {
    budget.spend("char", stored.length / 2);
    const isBase64 = !isKey && !stored.includes("${") && terms.isBase64(path);
    const text = isBase64 ? decodeText(stored) : stored;
    if (!text?.includes("${")) return;
    budget.spend("char", 2 * text.length);
    const parts = parseText(text);
    if (!Array.isArray(parts)) {
      const written = terms.isSecret ? "text that starts like a variable" : parts.written;
      mistake ??= `at ${shownPath(path)}: ${written} ${parts.problem}`;
      return;
    }
    budget.spend("value", parts.length);
    const references = parts.filter((part) => typeof part !== "string");
    const whyFixed = isKey ? "a key cannot hold a variable" : terms.whyFixed(path);
    if (whyFixed) {
      if (references.length > 0) mistake ??= `at ${shownPath(path)}: ${whyFixed}`;
    } else if (references.length > 0 || parts.length > 1 || parts[0] !== text) {
      slots.push({ path: [...path], parts, isBase64 });
      for (const { name } of references) names.add(name);
    }
  }
  function visit(node: unknown): void {
    budget.spend("item", 4);
    if (typeof node === "string") read(node, false);
    if (!Array.isArray(node) && !isObject(node)) return;
    for (const [key, child] of Object.entries(node)) {
      read(key, true);
      path.push(key);
      visit(child);
      path.pop();
    }
  }
  visit(root);
  return { slots, names: [...names], mistake };
}

const IDENTITY = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];

export function slotsInManifest(manifest: Manifest, { isSecret, base64Field }: KindRules, budget: Budget): Slots {
  function whyFixed(path: Path): string | undefined {
    if (IDENTITY.includes(formatPointer(path))) return "a variable may not change which object this is";
    // The hub's API server checked its author's right to bind the role as it is written.
    return path[0] === "roleRef" ? "a variable may not choose the role of a binding" : undefined;
  }
  return scan(
    manifest,
    { isSecret, isBase64: ([field]) => Boolean(isSecret) && field === base64Field, whyFixed },
    budget,
  );
}

/** `rules` are those of the kind that is overridden. */
export function slotsInOverriders(overriders: Overriders, { isSecret, base64Field }: KindRules, budget: Budget): Slots {
  const isBase64 = ([name, index = ""]: Path): boolean =>
    Boolean(isSecret) &&
    name === "plaintext" &&
    String(dig(overriders, name, index, "path")).split("/")[1] === base64Field;
  const whyFixed = (path: Path): string | undefined =>
    path.includes("value") ? undefined : "only an overrider's value can hold a variable";
  return scan(overriders, { isSecret, isBase64, whyFixed }, budget);
}
