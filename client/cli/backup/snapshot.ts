// Reads the hub's objects as they all were at one moment.

import { randomUUID } from "node:crypto";
import { FOOS } from "../../../kube/api/foo.ts";
import { CA_SECRET } from "../../../kube/api/keyring.ts";
import { HUB_NAMESPACE } from "../../../kube/api/keys.ts";
import { hashPolicyCrds, RESTORE_MARKER } from "../../../kube/api/restore.ts";
import { WORKS } from "../../../kube/api/work.ts";
import { builtin, CONFIG_MAPS, CRDS, SECRETS } from "../../../kube/client/builtin.ts";
import type { KubeClient, Page } from "../../../kube/client/client.ts";
import { ListSplitter } from "../../../kube/client/list-splitter.ts";
import { collectionPath, type Resource } from "../../../kube/client/resources.ts";
import { listServed, type ServedVersion } from "../../../kube/client/served.ts";
import { definedKind } from "../../../kube/kinds/custom-resource-definition.ts";
import { hasStatus } from "../../../kube/meta/errors.ts";
import { dig, digObjects, parseJson } from "../../../kube/meta/json.ts";
import { isCut } from "../../../kube/meta/nesting.ts";
import { describe, groupKind, keyOf, type Manifest, refOf } from "../../../kube/meta/objects.ts";
import { VERSION } from "../../../kube/program/run.ts";
import { warn } from "../output.ts";
import { type Entry, FORMAT, type Header } from "./archive.ts";
import { isKind, isSaved, keepsTemplates, kindsToSave } from "./scope.ts";

export interface Snapshot {
  readonly header: Header;
  readonly entries: AsyncIterable<Entry>;
}

const API_SERVICES = builtin<Manifest>("apiregistration.k8s.io/v1", "APIService", false);
const PAGE_SIZE = 500;

/** A collection at one resourceVersion. All kinds in one etcd count their versions together. */
async function* listAt(
  client: KubeClient,
  resource: Resource,
  resourceVersion: string,
  namespace?: string,
): AsyncGenerator<Manifest> {
  const { apiVersion, kind } = resource;
  try {
    let position: object | undefined = { resourceVersion, resourceVersionMatch: "Exact" };
    while (position) {
      const path = collectionPath(resource, namespace);
      const splitter = new ListSplitter();
      for await (const chunk of await client.stream({
        method: "GET",
        path,
        query: { limit: PAGE_SIZE, ...position },
      })) {
        for (const text of splitter.push(chunk)) yield { ...parseJson<Manifest>(text), apiVersion, kind };
      }
      const next: string | undefined = parseJson<Page<Manifest>>(splitter.envelope).metadata.continue;
      position = next ? { continue: next } : undefined;
    }
  } catch (cause) {
    const why = hasStatus(cause, 410) ? ", since the backup took longer than etcd keeps its history" : "";
    throw new Error(`cannot list ${groupKind(resource)}${why}`, { cause });
  }
}

/** Another server keeps the objects of an aggregated API. Any other API must answer, or the backup would lack it. */
async function storedHere(client: KubeClient, served: ServedVersion[], version: string): Promise<ServedVersion[]> {
  const elsewhere = new Set<string>();
  for await (const { spec } of listAt(client, API_SERVICES, version)) {
    if (dig(spec, "service")) elsewhere.add(`${dig(spec, "group")}/${dig(spec, "version")}`);
  }
  for (const { apiVersion, isStale } of served) {
    if (elsewhere.has(apiVersion)) warn(`${apiVersion} is left out, because another server keeps its objects`);
    else if (isStale) throw new Error(`${apiVersion} does not answer, so the backup would be incomplete`);
  }
  return served.filter(({ apiVersion }) => !elsewhere.has(apiVersion));
}

async function namespacesInUse(client: KubeClient, version: string): Promise<Set<string>> {
  const names = new Set<string>();
  for (const resource of [WORKS, FOOS]) {
    for await (const { metadata } of listAt(client, resource, version)) names.add(metadata.namespace ?? "");
  }
  return names;
}

/** The version to save. The list that gives it also shows that no restore was under way then. */
async function currentVersion(client: KubeClient): Promise<string> {
  const { items, metadata } = await client.request<Page<Manifest>>({
    method: "GET",
    path: collectionPath(CONFIG_MAPS, RESTORE_MARKER.namespace),
    query: { fieldSelector: `metadata.name=${RESTORE_MARKER.name}` },
  });
  if (items?.length) throw new Error("this hub is only partly restored; finish towline restore first");
  return metadata.resourceVersion;
}

export async function takeSnapshot(client: KubeClient): Promise<Snapshot> {
  if (!(await client.get(SECRETS, CA_SECRET))) {
    throw new Error(`${client.server} has no Secret ${keyOf(CA_SECRET)}: is it the hub's, and has the hub started?`);
  }
  const version = await currentVersion(client);
  const served = await listServed(client);
  const isWhole = keepsTemplates(served);
  const crdUids = new Map<string, string | undefined>();
  const storedAs = new Map<string, string>();
  for await (const crd of listAt(client, CRDS, version)) {
    crdUids.set(crd.metadata.name, crd.metadata.uid);
    const stored = digObjects(crd, "spec", "versions").find(({ storage }) => storage);
    storedAs.set(definedKind(crd), `${dig(crd, "spec", "group")}/${stored?.name}`);
  }
  const kinds = kindsToSave(isWhole ? await storedHere(client, served, version) : served, storedAs);
  const usedNamespaces = isWhole ? undefined : await namespacesInUse(client, version);

  async function* entries(): AsyncGenerator<Entry> {
    for (const kind of kinds) {
      const namespace = !isWhole && isKind(kind, SECRETS) ? HUB_NAMESPACE : undefined;
      for await (const object of listAt(client, kind, version, namespace)) {
        if (!isSaved(object, usedNamespaces)) continue;
        if (isCut(object)) warn(`${describe(refOf(object))} is nested too deeply to be restored`);
        yield { kind, object };
      }
    }
  }
  const header = {
    format: FORMAT,
    id: randomUUID(),
    takenAt: new Date().toISOString(),
    version: VERSION,
    keepsTemplates: isWhole,
    policyCrdsHash: hashPolicyCrds((name) => crdUids.get(name)),
  } as const;
  return { header, entries: entries() };
}
