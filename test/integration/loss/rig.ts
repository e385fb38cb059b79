import { expect } from "vitest";
import { deployment, deploymentStatus } from "../../support/manifests.ts";
import { runToEnd } from "../../support/programs.ts";
import type { Json, Server } from "../../support/server.ts";
import type { TestFleet } from "../../support/test-fleet.ts";

export const CLAIM = "PersistentVolumeClaim";

export function claim(namespace: string, name: string, annotations?: Json): Json {
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return { apiVersion: "v1", kind: CLAIM, metadata: { namespace, name, annotations }, spec };
}

export function secret(namespace: string, name: string): Json {
  return { apiVersion: "v1", kind: "Secret", metadata: { namespace, name }, stringData: { password: "hunter2" } };
}

export function volumesFor(...objects: Json[]): Json[] {
  const sources: Json = {
    [CLAIM]: (claimName: string) => ({ persistentVolumeClaim: { claimName } }),
    ConfigMap: (name: string) => ({ configMap: { name } }),
    Secret: (secretName: string) => ({ secret: { secretName } }),
  };
  return objects.map(({ kind, metadata: { name } }) => ({ name, ...sources[kind](name) }));
}

/** A Deployment that mounts these objects. */
export function mounting(namespace: string, name: string, ...objects: Json[]): Json {
  const object = deployment(namespace, name);
  object.spec.template.spec.volumes = volumesFor(...objects);
  return object;
}

export const keyOf = ({ metadata: { namespace, name } }: Json) => (namespace ? `${namespace}/${name}` : name);

/** Waits for the objects, and resolves with a check that each is still the same one, and is not being deleted. */
export async function pin(member: Server, ...objects: Json[]) {
  const uids: string[] = [];
  for (const object of objects) uids.push((await member.until(object.kind, keyOf(object))).metadata.uid);
  return async () => {
    const live = await Promise.all(objects.map((object) => member.get(object.kind, keyOf(object))));
    expect(live.map((each) => each?.metadata.deletionTimestamp ?? each?.metadata.uid)).toEqual(uids);
  };
}

/** Plays the Deployment controller of a bare member, and waits until the hub has heard. */
export async function report(fleet: TestFleet, number: number, key: string, healthy = true) {
  const member = fleet.member(number);
  const live = await member.until("Deployment", key);
  await member.patch("Deployment", key, deploymentStatus(live, healthy), "status");
  const work = `karmada-es-member${number}/${live.metadata.annotations["work.karmada.io/name"]}`;
  const status = {
    health: healthy ? "Healthy" : "Unhealthy",
    status: { observedGeneration: live.metadata.generation },
  };
  await fleet.hub.until("Work", work, { status: { manifestStatuses: [status] } });
}

/** Runs the CLI without a terminal. */
export function towline({ fleet: { plane } }: TestFleet, ...args: string[]) {
  return runToEnd(
    plane.programs,
    "towline",
    args.includes("--kubeconfig") ? {} : { kubeconfig: plane.hub.kubeconfig },
    ...args,
  );
}

/** `cluster kind/name` for each retained object of a namespace. */
export async function retained(fleet: TestFleet, ...flags: string[]): Promise<string[]> {
  const { items } = JSON.parse(await fleet.fleet.towline(["get", "retained", "-o", "json", ...flags]));
  return items.map(({ cluster, ref }: Json) => `${cluster} ${ref.kind}/${ref.name}`).sort();
}

export async function eventReasons(hub: Server, namespace: string, name: string): Promise<string[]> {
  const events = await hub.list("Event", namespace);
  return events.filter(({ involvedObject }) => involvedObject.name === name).map(({ reason }) => reason);
}

/** Runs `during` while a member's agent is stopped by a signal. */
export async function frozen({ fleet }: TestFleet, number: number, during: () => Promise<void>) {
  const agent = fleet.agents.get(`member${number}`);
  agent?.kill("SIGSTOP");
  try {
    await during();
  } finally {
    agent?.kill("SIGCONT");
  }
  await expect.poll(() => fleet.isReady(`member${number}`)).toBe(true);
}

/** A bare member has no controller to take a claim's finalizer off. */
export async function untilDeleted(member: Server, object: Json) {
  const isDeleted = async () => {
    const live = await member.get(object.kind, keyOf(object));
    return !live || live.metadata.deletionTimestamp !== undefined;
  };
  await expect.poll(isDeleted).toBe(true);
}

/** member1 first, and the rest once that is approved. */
export function rolloutPolicy({ apiVersion, kind, metadata: { namespace, name } }: Json): Json {
  const stages = [
    { name: "canary", clusters: { clusterNames: ["member1"] } },
    { name: "rest", approval: "Manual" },
  ];
  const spec = { resourceSelectors: [{ apiVersion, kind, name }], stages };
  return { apiVersion: "towline.dev/v1alpha1", kind: "RolloutPolicy", metadata: { namespace, name: "staged" }, spec };
}
