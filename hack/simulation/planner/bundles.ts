import { BUNDLES } from "../../../kube/api/bundle.ts";
import { PROPAGATION_POLICIES } from "../../../kube/api/propagation-policy.ts";
import { CLAIMS, CONFIG_MAPS } from "../../../kube/client/builtin.ts";
import { dig, digObjects, type JsonObject } from "../../../kube/meta/json.ts";
import type { Manifest } from "../../../kube/meta/objects.ts";
import { nameOf, stamped, stampOf } from "../manifests.ts";
import { BROKEN_IMAGE } from "../memory/deployments.ts";
import { DEPLOYMENTS } from "../memory/kinds.ts";
import { targetOf } from "../memory/objects.ts";
import type { Random } from "../random.ts";
import { find, isHealthy } from "./members.ts";
import { manifest, randomPolicy } from "./policies.ts";
import { liveTemplate, OPERATOR } from "./template-edits.ts";
import {
  BUNDLE_NAMES,
  BUNDLED,
  type BundleName,
  CLAIM_NAMES,
  MAP_NAMES,
  NAMESPACE,
  TEMPLATE_NAMES,
} from "./templates.ts";
import type { World } from "./world.ts";

/**
 * What people do to Bundles. One policy places them all, and is edited as carelessly as any other. The overrides for
 * Deployments reach theirs too, and a Bundle's Deployment may mount a ConfigMap that is a template.
 */

export const BUNDLE_POLICY = "bundles";

type Flaw = "none" | "a broken image" | "a typo";

export const manifestsInBundle = (bundle: Manifest | undefined): Manifest[] =>
  digObjects(bundle, "spec", "manifests") as Manifest[];

function randomManifests(random: Random, name: BundleName, stamp: number, flaw: Flaw): JsonObject[] {
  const [app, conf, data] = BUNDLED[name];
  const object = ({ apiVersion, kind }: typeof DEPLOYMENTS, named: string, body: JsonObject): JsonObject => ({
    apiVersion,
    kind,
    metadata: { name: named, annotations: stamped(stamp) },
    ...body,
  });
  const [hasConf, hasData] = [random.chance(0.7), random.chance(0.7)];
  const volumes = [
    { name: "conf", configMap: { name: hasConf ? conf : random.pick(MAP_NAMES) } },
    ...(hasData ? [{ name: "data", persistentVolumeClaim: { claimName: data } }] : []),
  ];
  const containers = [{ name: "app", image: flaw === "a broken image" ? BROKEN_IMAGE : `app:v${stamp}` }];
  const claimName = flaw === "a typo" ? "" : data;
  return [
    object(DEPLOYMENTS, app, { spec: { replicas: 1, template: { spec: { containers, volumes } } } }),
    ...(hasConf ? [object(CONFIG_MAPS, conf, { data: { value: `v${stamp}` } })] : []),
    ...(hasData || !claimName ? [object(CLAIMS, claimName, { spec: { accessModes: ["ReadWriteOnce"] } })] : []),
  ];
}

/** Creates or replaces a Bundle. To leave an object out is an order, unless a typo spoils the whole list. */
export function writeBundle(world: World, name: BundleName, flaw: Flaw = "none"): void {
  const { random, hubObjects, oracle, trace, everWritten } = world;
  const live = liveTemplate(world, name);
  if (!liveTemplate(world, NAMESPACE) || (!live && find(hubObjects, name))) return;
  const stamp = oracle.instructions.nextStamp();
  const manifests = randomManifests(random, name, stamp, flaw);
  const names = (manifests as Manifest[]).map(nameOf);
  trace.note(`operator writes a Bundle${flaw === "none" ? "" : ` with ${flaw}`}`, `${name}@${stamp} [${names}]`);
  const dropped = flaw === "a typo" ? [] : BUNDLED[name].filter((each) => !names.includes(each));
  for (const each of dropped) oracle.instructions.give("delete", each);
  // It may be placed elsewhere than the copies of its predecessor, which have not gone yet.
  if (!live && everWritten.has(name)) oracle.allowWithdrawals();
  everWritten.add(name);
  // An override may make its Deployment mount any of these.
  for (const each of [...MAP_NAMES, ...CLAIM_NAMES]) world.everMounted.add(`${BUNDLED[name][0]}/${each}`);
  const dependsOn = world.chainsBundles && name === BUNDLE_NAMES[1] ? [BUNDLE_NAMES[0]] : [];
  hubObjects.put(manifest(BUNDLES, name, { manifests, dependsOn }), OPERATOR);
}

export function releaseBundle(world: World): void {
  const flaw = world.random.pick<Flaw>(["none", "none", "none", "a broken image", "a typo"]);
  writeBundle(world, world.random.pick(BUNDLE_NAMES), flaw);
}

export function deleteBundle(world: World): void {
  const { random, oracle, trace, hubObjects, everMounted } = world;
  const name = random.pick(BUNDLE_NAMES);
  const bundle = liveTemplate(world, name);
  if (!bundle) return;
  const isOrphaning = random.chance(0.25);
  trace.note(`operator ${isOrphaning ? "orphans" : "deletes"} a Bundle`, name);
  const mounts = isOrphaning ? TEMPLATE_NAMES.filter((each) => everMounted.has(`${BUNDLED[name][0]}/${each}`)) : [];
  for (const each of [...BUNDLED[name], ...mounts]) oracle.instructions.give(isOrphaning ? "orphan" : "delete", each);
  hubObjects.delete(targetOf(bundle), OPERATOR, isOrphaning ? { propagationPolicy: "Orphan" } : {});
}

/** Nothing of the second Bundle may be made in a member where the first has never been healthy. */
function watchOrder({ members, trace }: World): void {
  const [[needed], dependents] = [BUNDLED[BUNDLE_NAMES[0]], BUNDLED[BUNDLE_NAMES[1]]];
  for (const { name, objects } of members) {
    let wasHealthy = false;
    objects.listeners.add(({ before, after }) => {
      if (!after) return;
      wasHealthy ||= nameOf(after) === needed && isHealthy(after);
      if (!before && !wasHealthy && dependents.some((each) => each === nameOf(after)))
        trace.violate(`${name} got ${nameOf(after)}@${stampOf(after)} before ${needed} was healthy there`);
    });
  }
}

export function populateBundles(world: World): void {
  world.chainsBundles = world.random.chance(0.5);
  if (world.chainsBundles) watchOrder(world);
  for (const name of BUNDLE_NAMES) writeBundle(world, name);
  const terms = dig(randomPolicy(world, "fallback"), "spec") as JsonObject;
  const resourceSelectors = [{ apiVersion: BUNDLES.apiVersion, kind: BUNDLES.kind }];
  world.trace.note("operator places the Bundles", JSON.stringify(terms.placement));
  world.hubObjects.put(manifest(PROPAGATION_POLICIES, BUNDLE_POLICY, { ...terms, resourceSelectors }), OPERATOR);
}

/** Gives each Bundle a good revision, and brings back the one that the other waits for. */
export function mendBundles(world: World): void {
  const [first, second] = BUNDLE_NAMES;
  const hasSecond = liveTemplate(world, second) !== undefined;
  if (liveTemplate(world, first) || (hasSecond && world.chainsBundles)) writeBundle(world, first);
  if (hasSecond) writeBundle(world, second);
}
