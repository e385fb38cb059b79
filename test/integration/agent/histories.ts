import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { policyFor } from "../../support/manifests.ts";
import type { Json, Server } from "../../support/server.ts";
import { appliedOf, member, rig } from "./rig.ts";
import { VARIANTS } from "./variants.ts";

const SEED = Number(process.env.TOWLINE_SEED ?? 1);
const HISTORIES = Number(process.env.TOWLINE_HISTORIES ?? 6);
const OUR_KEYS = /karmada\.io\/|towline\.dev\/|^deprecated\.daemonset/;

/** What happens to one object: who delivered it before the hub, if anyone did, and then each edit. */
const historyOf = (manifest: fc.Arbitrary<Json>) =>
  fc.record({
    earlier: fc.option(
      fc.record({
        manager: fc.constantFrom("karmada-agent", "kustomize-controller", "helm", "a-tool-of-our-own"),
        verb: fc.constantFrom("apply", "create"),
        manifest,
      }),
      { freq: 2 },
    ),
    first: fc.record({ verb: fc.constantFrom("apply", "create"), manifest }),
    edits: fc.array(
      fc.record({
        by: fc.constantFrom("hub", "hub", "person", "client"),
        verb: fc.constantFrom("apply", "replace"),
        manifest,
        waits: fc.boolean(),
      }),
      { minLength: 2, maxLength: 5 },
    ),
  });

/** Resolves with the stored object, or with nothing where the server finds the result invalid. */
async function write(server: Server, verb: string, manager: string, object: Json, query = ""): Promise<Json> {
  const { kind, metadata } = object;
  const path = await server.path(kind, `${metadata.namespace}/${verb === "create" ? "" : metadata.name}`);
  const method = { create: "POST", replace: "PUT", apply: "PATCH" }[verb];
  const url = `${path}?fieldManager=${manager}${verb === "apply" ? "&force=true" : ""}${query}`;
  try {
    return JSON.parse(
      await server.cluster.api.text(method, url, object, verb === "apply" ? "application/apply-patch+yaml" : undefined),
    );
  } catch (error) {
    if ((error as Json).status === 409 && verb === "replace") return undefined;
    if ((error as Json).status === 422 && verb !== "create") return undefined;
    throw error;
  }
}

/** An object without what its cluster assigns, and without our marks. */
function substance({ metadata, status: _, ...object }: Json): Json {
  const theirs = (map: Json) => Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !OUR_KEYS.test(key)));
  if (object.kind === "Service") {
    for (const field of ["clusterIP", "clusterIPs", "healthCheckNodePort"]) delete object.spec[field];
    for (const port of object.spec.ports ?? []) delete port.nodePort;
  }
  // The server fills this in, and then ignores it.
  if (object.spec?.updateStrategy?.type === "OnDelete") delete object.spec.updateStrategy.rollingUpdate;
  return { ...object, labels: theirs(metadata.labels), annotations: theirs(metadata.annotations) };
}

const UNIONS = ["env", "volumes", "readinessProbe", "defaultBackend", "strategy", "updateStrategy"];

/** `live` with those of `other`'s values that `declared` sets too: an edit of declared fields and list entries. */
function withDeclaredChanged(live: Json, declared: Json, other: Json, field = ""): Json {
  if (declared === undefined || other === undefined || live === undefined) return live;
  if (Array.isArray(live)) {
    // Giving an entry its neighbour's name would add to that one all the fields that this one has.
    const isTaken = (at: number) => live.some(({ name }, index) => name && index !== at && name === other[at]?.name);
    return live.map((item, at) => (isTaken(at) ? item : withDeclaredChanged(item, declared[at], other[at], field)));
  }
  if (typeof live !== "object" || UNIONS.includes(field)) return other;
  return Object.fromEntries(
    Object.entries(live).map(([key, value]) => [key, withDeclaredChanged(value, declared[key], other[key], key)]),
  );
}

async function live(namespace: string, name: string, { earlier, first, edits }: Json): Promise<void> {
  // A person who only adds a field causes no drift, so every edit of theirs changes this annotation too.
  const at = (manifest: Json, ns = namespace, by = "hub") => {
    const annotations = { ...manifest.metadata.annotations, by };
    return { ...manifest, metadata: { ...manifest.metadata, annotations, namespace: ns, name } };
  };
  const { kind } = first.manifest;
  const key = `${namespace}/${name}`;
  const steps: string[] = [];
  let last = first.manifest;
  const make = async (server: Server, verb: string, manager: string, object: Json) => {
    const stored = await write(server, verb, manager, object);
    const { managedFields: _, ...metadata } = object.metadata;
    if (stored) steps.push(`${server.cluster.name}: ${verb} by ${manager}: ${JSON.stringify({ ...object, metadata })}`);
    return stored;
  };
  const converges = async () => {
    const afresh = substance(await write(member(), "create", "test", at(last, "default"), "&dryRun=All"));
    const look = async () => {
      const object = await member().get(kind, key);
      return object?.metadata.labels?.["karmada.io/managed"] && substance(object);
    };
    await expect
      .poll(look, { message: `${key} after\n${steps.join("\n")}\n` })
      .toEqual(afresh)
      .catch(async (error) => {
        const works = await rig.hub.list("Work", "karmada-es-member1");
        const work = works.find(({ metadata }) => metadata.annotations?.["towline.dev/template"]?.endsWith(`/${key}`));
        error.message += `\nApplied: ${work?.status && appliedOf(work).message}`;
        throw error;
      });
  };

  const before = earlier && (await make(member(), earlier.verb, earlier.manager, at(earlier.manifest)));
  await make(rig.hub, first.verb, "user", at(last));
  await converges();
  const { uid } = (before ?? (await member().get(kind, key))).metadata;
  for (const { by, verb: chosen, manifest, waits } of edits) {
    // Where plain writes and applies mix on the hub, its object no longer shows what was last declared.
    const verb = by !== "hub" ? chosen : first.verb === "apply" ? "apply" : "replace";
    const server = by === "hub" ? rig.hub : member();
    const current = await server.get(kind, key);
    const { resourceVersion } = current.metadata;
    const edited = at(manifest, namespace, by);
    if (verb === "replace") edited.metadata.resourceVersion = resourceVersion;
    if (by === "client") {
      await converges();
      await make(server, "replace", "some-client", withDeclaredChanged(await server.get(kind, key), last, manifest));
    } else if (by === "person") {
      await make(server, verb, "kubectl", edited);
    } else if (await make(server, verb, "user", edited)) {
      last = manifest;
    }
    if (waits || by === "client") await converges();
  }
  await converges();
  expect((await member().get(kind, key)).metadata.uid).toBe(uid);
}

export function describeHistories() {
  describe("after any history, the member's object equals one made afresh from the last template", () => {
    test.each(VARIANTS)("%s", async (kind, manifest) => {
      const ns = await rig.namespace();
      const histories = await fc.sample(historyOf(manifest), { seed: SEED, numRuns: HISTORIES, unbiased: true });
      const { apiVersion } = histories[0].first.manifest;
      await rig.hub.create(
        policyFor({ apiVersion, kind, metadata: { namespace: ns } }, { conflictResolution: "Overwrite" }),
      );
      const results = await Promise.allSettled(histories.map((each, at) => live(ns, `history-${at}`, each)));
      const failures = results.flatMap((result) => (result.status === "rejected" ? result.reason : []));
      if (failures.length > 0) throw new AggregateError(failures);
    });
  });
}
