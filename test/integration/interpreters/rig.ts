import { expect } from "vitest";
import { crd } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json } from "../../support/server.ts";
import { TestFleet } from "../../support/test-fleet.ts";

/** Two bare members: a case plays the kind's controller itself, by patching the status. */
export const t = new TestFleet();

/** Installs CRDs on the hub and in both members, and waits until the hub knows that the members serve them. */
export async function install(...crds: Json[]) {
  await Promise.all([t.hub, t.member(1), t.member(2)].map((server) => server.create(...crds)));
  for (const cluster of ["member1", "member2"]) {
    const served = async () => {
      const { status } = await t.hub.get("Cluster", cluster);
      return status.apiEnablements.flatMap(({ resources }: Json) => resources.map(({ kind }: Json) => kind));
    };
    await expect.poll(served).toEqual(expect.arrayContaining(crds.map(({ spec }) => spec.names.kind)));
  }
}

/** Installs kinds in `example.test/v1` that take any field, and have a status subresource. */
export const installKinds = (...kinds: string[]) => install(...kinds.map((kind) => crd(kind)));

export function custom(kind: string, namespace: string, name: string, spec: Json): Json {
  return { apiVersion: "example.test/v1", kind, metadata: { namespace, name }, spec };
}

/** `scripts` are by operation, as in `{ healthInterpretation: "function InterpretHealth(o) … end" }`. */
export function customization(kind: string, scripts: Record<string, string>, name = kind.toLowerCase()): Json {
  const customizations = Object.fromEntries(Object.entries(scripts).map(([key, luaScript]) => [key, { luaScript }]));
  return {
    apiVersion: "config.karmada.io/v1alpha1",
    kind: "ResourceInterpreterCustomization",
    metadata: { name },
    spec: { target: { apiVersion: "example.test/v1", kind }, customizations },
  };
}

/** Runs `towline` as the hub's admin. Resolves with `code`, `stdout` and `stderr`. */
export const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig }, ...args);
