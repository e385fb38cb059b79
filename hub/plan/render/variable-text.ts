import type { ClusterTraits } from "../../../kube/api/cluster.ts";
import { dig } from "../../../kube/meta/json.ts";
import { isQualifiedName } from "./override/metadata.ts";

/** The syntax of cluster variables within one string, and their values. */

export interface Reference {
  /** As in `cluster.labels.topology.kubernetes.io/zone`. */
  readonly name: string;
  /** What follows `:-`. */
  readonly fallback: string | undefined;
}

export type Part = string | Reference;

/** Text that is meant as a variable, but is none. */
export interface Mistake {
  /** As much of it as looks like a name. */
  readonly written: string;
  readonly problem: string;
}

/** An escape, or all that is meant as ours. It is wider than the syntax, so that a near miss is noticed. */
const CANDIDATE = /\$\$\{|\$\{(\s*cluster\.[^}]*)(\}?)/gi;
const FIELDS = ["cluster.name", "cluster.provider", "cluster.region", "cluster.zone"];
const MAP_ENTRY = /^cluster\.(labels|annotations)\.(.+)$/;

/** The label or annotation that a variable stands for. Its key is all the rest of the name, dots and slash included. */
export function entryOf(name: string): { readonly map: "labels" | "annotations"; readonly key: string } | undefined {
  const [, map, key] = MAP_ENTRY.exec(name) ?? [];
  return key ? { map: map as "labels" | "annotations", key } : undefined;
}

function problemWith({ name, fallback }: Reference): string | undefined {
  const key = entryOf(name)?.key.toLowerCase();
  if (key ? !isQualifiedName(key) : !FIELDS.includes(name)) return "is not a cluster variable";
  return fallback?.includes("${") ? "has a variable in its default" : undefined;
}

/** Splits a string into literal text and variables. Any other `${…}`, such as a shell's, is literal text. */
export function parseText(text: string): Part[] | Mistake {
  const parts: Part[] = [];
  let from = 0;
  for (const { 0: whole, 1: inner, 2: closing, index } of text.matchAll(CANDIDATE)) {
    parts.push(text.slice(from, index));
    from = index + whole.length;
    if (inner === undefined) {
      parts.push("${");
      continue;
    }
    const at = inner.indexOf(":-");
    const reference =
      at < 0 ? { name: inner, fallback: undefined } : { name: inner.slice(0, at), fallback: inner.slice(at + 2) };
    const problem = closing ? problemWith(reference) : "has no closing brace";
    if (problem) return { written: `\${${/^ ?[\w./-]{0,100}/.exec(inner)?.[0]}}`, problem };
    parts.push(reference);
  }
  return [...parts, text.slice(from)].filter((part) => part !== "");
}

export function variableIn({ metadata, spec }: ClusterTraits, name: string): string | undefined {
  if (name === "cluster.name") return metadata.name;
  if (name === "cluster.provider") return spec?.provider || undefined;
  if (name === "cluster.region") return spec?.region || undefined;
  if (name === "cluster.zone") return spec?.zones?.[0] || undefined;
  const entry = entryOf(name);
  return entry && (dig(metadata, entry.map, entry.key) as string | undefined);
}

/** As in a shell, the default also stands in for an empty value. */
export function resolve(cluster: ClusterTraits, { name, fallback }: Reference): string | undefined {
  const value = variableIn(cluster, name);
  return value || (fallback ?? value);
}
