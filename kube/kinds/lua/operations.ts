import type { ScriptField } from "../../api/customization.ts";
import type { Health } from "../../api/schema.ts";
import { dig, isObject, type JsonObject, jsonEqual } from "../../meta/json.ts";
import type { Manifest } from "../../meta/objects.ts";
import type { Answers } from "../layers.ts";
import { replaceWith } from "../paths.ts";
import type { MemberStatus, Requirements, StatusInput } from "../rules.ts";
import { generationIn } from "../status.ts";
import { asBoolean, asComponents, asCount, asDependencies, asManifest, asRequirements, asTable } from "./results.ts";
import type { Ask } from "./runner.ts";

/** How each of Karmada's eight operations answers our questions about a kind. */

/** Karmada's scripts pass this from ReflectStatus to AggregateStatus, and read it from an annotation that we do not set. */
const TEMPLATE_GENERATION = "resourceTemplateGeneration";

function replicasOf(ask: Ask, manifest: Manifest): [number, Requirements | undefined] {
  return ask({ args: [manifest], results: 2, read: (count, needs) => [asCount(count), asRequirements(needs)] });
}

/** A script says only yes or no. Neither counts while the status is about an older generation. */
function health(ask: Ask, live: Manifest): Health {
  const generation = live.metadata.generation ?? 0;
  if ((generationIn(live.status) ?? generation) < generation) return "Progressing";
  if (ask({ args: [live], read: asBoolean })) return "Healthy";
  return live.status === undefined ? "Progressing" : "Unhealthy";
}

/** Karmada's AggregatedStatusItem, which has no Progressing, and leaves out what is empty or false. */
function itemOf({ cluster, status, health, applied, appliedMessage }: MemberStatus, added: JsonObject): JsonObject {
  return {
    clusterName: cluster,
    status: Object.keys(status).length > 0 ? { ...status, ...added } : undefined,
    applied: applied || undefined,
    appliedMessage: appliedMessage || undefined,
    health: health === "Progressing" ? "Unhealthy" : health,
  };
}

/** Whether two statuses are equal, but for places where the new one holds the present time. */
function differsOnlyInTime(status: unknown, previous: unknown, now: string): boolean {
  if (status === now) return typeof previous === "string";
  const areAlike = (Array.isArray(status) && Array.isArray(previous)) || (isObject(status) && isObject(previous));
  if (!areAlike) return jsonEqual(status, previous);
  const keys = new Set([...Object.keys(status), ...Object.keys(previous)]);
  return [...keys].every((key) => differsOnlyInTime(dig(status, key), dig(previous, key), now));
}

function sumStatus(ask: Ask, script: string, input: StatusInput): JsonObject {
  const { template, previous, members, observedGeneration, current } = input;
  // Scripts copy the generation into observedGeneration, so they are shown the one that every target has observed.
  const metadata = { ...template.metadata, generation: observedGeneration ?? 0 };
  const object = { ...template, metadata, status: Object.keys(previous).length > 0 ? previous : undefined };
  const added = current && script.includes(TEMPLATE_GENERATION) ? { [TEMPLATE_GENERATION]: observedGeneration } : {};
  const items = members.length > 0 ? members.map((member) => itemOf(member, added)) : undefined;
  const nowMs = Date.parse(input.now);
  const status = ask({
    args: [object, items],
    nowMs,
    read: (result) => asTable(asManifest(result).status ?? {}, "the result's status"),
  });
  // A script that stamps its conditions with os.date would otherwise have the status written at every pass.
  const now = new Date(nowMs).toISOString().replace(/\.\d+Z$/, "Z");
  return differsOnlyInTime(status, previous, now) ? previous : status;
}

export const OPERATIONS: Readonly<Record<ScriptField, (ask: Ask, script: string) => Answers>> = {
  replicaResource: (ask) => ({
    replicas: (manifest) => replicasOf(ask, manifest)[0],
    requirements: (manifest) => replicasOf(ask, manifest)[1],
  }),
  componentResource: (ask) => ({ components: (manifest) => ask({ args: [manifest], read: asComponents }) }),
  replicaRevision: (ask) => ({
    reviseReplicas: (manifest, count) => ask({ args: [manifest, count], models: [manifest], read: asManifest }),
  }),
  dependencyInterpretation: (ask) => ({ dependencies: (manifest) => ask({ args: [manifest], read: asDependencies }) }),
  retention: (ask) => ({
    retain: (manifest, live) =>
      replaceWith(manifest, ask({ args: [manifest, live], models: [manifest, live], read: asManifest })),
  }),
  statusReflection: (ask) => ({ reflectStatus: (live) => ask({ args: [live], read: (status) => asTable(status) }) }),
  healthInterpretation: (ask) => ({ health: (live) => health(ask, live) }),
  statusAggregation: (ask, script) => ({ sumStatus: (input) => sumStatus(ask, script, input) }),
};
