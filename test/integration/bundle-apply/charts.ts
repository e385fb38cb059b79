import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { makeCertificates } from "../../../hack/fleet/certificates.ts";
import { work } from "../../support/manifests.ts";
import type { Json } from "../../support/server.ts";
import { answered, keyOf, member, rig } from "../agent/rig.ts";

/** Pieces of charts, and Works that hold them. Each Work's default namespace has the Work's name. */

export const WAITING = { status: "Unknown", reason: "WaitingForHook" };
export const refused = (reason) => ({ status: "False", reason });

export async function install(name, manifests, expected = undefined, { bundle = {}, annotations = {} } = {}) {
  const draft = work("member1", name, manifests, { bundle: { defaultNamespace: name, ...bundle } });
  return answered(await rig.hub.create({ ...draft, metadata: { ...draft.metadata, annotations } }), expected);
}

export const applied = (name) => rig.hub.untilCondition("Work", keyOf(name), { type: "Applied", status: "True" });
export const uidOf = async (kind, key) => (await member().until(kind, key)).metadata.uid;

export function annotated(object, annotations) {
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export function hook(object, events, { weight, policy } = {}) {
  return annotated(object, {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": weight,
    "helm.sh/hook-delete-policy": policy,
  });
}

export function job(name, spec = {}) {
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "run", image: "run:1" }] } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name }, spec: { template, ...spec } };
}

/** Ends a Job as its controller would, once it is there. Resolves with its UID. */
export async function finish(key, { fails = false, after = undefined } = {}) {
  await expect.poll(async () => (await member().get("Job", key))?.metadata.uid ?? after).not.toBe(after);
  const now = new Date().toISOString();
  const types = fails ? ["FailureTarget", "Failed"] : await member().completionTypes();
  const conditions = types.map((type) => ({ type, status: "True", reason: fails ? "BackoffLimitExceeded" : "Done" }));
  const status = { startTime: now, conditions, ...(!fails && { completionTime: now, succeeded: 1 }) };
  return (await member().patch("Job", key, { status }, "status")).metadata.uid;
}

/** It is asked only about objects labelled with its name. By default nothing answers, as its Service does not exist. */
export function webhook(name, failurePolicy, clientConfig: Json = { service: { namespace: name, name: "absent" } }) {
  const rule = { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] };
  const own = {
    name: `${name}.example.test`,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy,
    clientConfig,
    objectSelector: { matchLabels: { checked: name } },
    rules: [rule],
  };
  const type = { apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration" };
  return { ...type, metadata: { name }, webhooks: [own] };
}

/** A webhook that admits everything, until the test ends. */
export async function serveWebhook() {
  const { ca, server: identity } = await makeCertificates("webhook");
  const server = createServer(identity, async (incoming, answer) => {
    const { request, ...type }: Json = await json(incoming);
    answer.setHeader("content-type", "application/json");
    answer.end(JSON.stringify({ ...type, response: { uid: request.uid, allowed: true } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, caBundle: btoa(ca) };
}

/** Writes as another client does, under its own name. */
export async function writeAs(manager, kind, key, patch) {
  const path = `${await member().path(kind, key)}?fieldManager=${manager}`;
  return member().cluster.api.patch(path, patch, Array.isArray(patch) ? "json" : "merge");
}
