import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { outputOf } from "../../hack/bootstrap/child.mjs";
import { ensurePrograms } from "../../hack/bootstrap/programs.mjs";
import type { Json } from "./server.ts";

type Chart = "hub" | "agent";

export const chartDir = (chart: Chart) => join(import.meta.dirname, "../../charts", chart);

export const JOIN_VALUES = {
  hub: { address: "hub.example.com:8443", caFingerprint: `sha256:${"ab".repeat(32)}` },
  cluster: { name: "east" },
  token: "abcdef.0123456789",
};

/** Runs a Helm command that needs no cluster, with these values. */
export async function helm(args: string[], values: Json = {}) {
  const programs = await ensurePrograms(["helm"]);
  return outputOf(programs.helm, [...args, "--values", "-"], { input: JSON.stringify(values) });
}

export async function render(chart: Chart, values: Json = {}, namespace = "towline-system", name = `towline-${chart}`) {
  const text = await helm(["template", name, chartDir(chart), "--namespace", namespace], values);
  // Kubernetes reads YAML 1.1, in which an unquoted `no` or `010` is not text.
  const objects: Json[] = parseAllDocuments(text, { version: "1.1" }).flatMap((document) => document.toJS() ?? []);
  /** The object whose name is the release's and that suffix. Without a suffix, any other of the kind will do. */
  const find = (kind: string, suffix = ""): Json => {
    const ofKind = objects.filter((object) => object.kind === kind);
    return ofKind.find(({ metadata }) => metadata.name === name + suffix) ?? (suffix ? undefined : ofKind[0]);
  };
  const pod = (kind: string, suffix = ""): Json => {
    const object = find(kind, suffix);
    return (object.spec.jobTemplate ?? object).spec.template.spec;
  };
  return { text, objects, find, pod };
}
