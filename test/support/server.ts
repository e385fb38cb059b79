import { expect } from "vitest";
import type { LocalCluster } from "../../hack/fleet/cluster.ts";
import { readKubeconfig } from "../../hack/fleet/kubeconfig.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests reach into objects of every kind
export type Json = any;

const known = new WeakMap<LocalCluster, Map<string, { prefix: string; plural: string; namespaced: boolean }>>();

/** One API server, as a test sees it: objects by kind (`Deployment`) and key (`namespace/name`, or `name`). */
export class Server {
  readonly cluster: LocalCluster;

  constructor(cluster: LocalCluster) {
    this.cluster = cluster;
  }

  /** The admin's certificate and key, as PEM. */
  get admin() {
    const { cert: certificate, key } = readKubeconfig(this.cluster.kubeconfig);
    return { certificate, key };
  }

  /** A key that ends in `/`, or an empty one, gives the collection. Undefined while the kind is not served. */
  async path(kind: string, key = "") {
    if (!known.get(this.cluster)?.has(kind)) await this.#discover();
    const resource = known.get(this.cluster)?.get(kind);
    if (!resource) return undefined;
    const [name, namespace] = key.split("/").reverse();
    const scope = resource.namespaced && namespace ? `/namespaces/${namespace}` : "";
    return `${resource.prefix}${scope}/${resource.plural}${name ? `/${encodeURIComponent(name)}` : ""}`;
  }

  async get(kind: string, key: string): Promise<Json> {
    const path = await this.path(kind, key);
    return path && this.cluster.api.get(path);
  }

  async list(kind: string, namespace = ""): Promise<Json[]> {
    // Kubernetes 1.30 leaves `items` out of an empty list of some kinds.
    return ((await this.cluster.api.get(await this.#served(kind, `${namespace}/`))) as Json).items ?? [];
  }

  /** Creates each in turn, and resolves with the last. */
  async create(...objects: Json[]): Promise<Json> {
    let created: Json;
    for (const object of objects) {
      created = await this.cluster.api.create(
        await this.#served(object.kind, `${object.metadata.namespace ?? ""}/`),
        object,
      );
    }
    return created;
  }

  /** A merge patch, or a JSON patch where it is a list. */
  async patch(kind: string, key: string, patch: Json, subresource?: string): Promise<Json> {
    const path = (await this.#served(kind, key)) + (subresource ? `/${subresource}` : "");
    return this.cluster.api.patch(path, patch, Array.isArray(patch) ? "json" : "merge");
  }

  async delete(kind: string, key: string, options?: Json) {
    await this.cluster.api.delete(await this.#served(kind, key), options);
  }

  kubectl(args: string[], input?: string) {
    return this.cluster.kubectl(args, input);
  }

  /** Waits until the object exists and matches, and resolves with it. */
  async until(kind: string, key: string, shape: Json = {}): Promise<Json> {
    let seen: Json;
    const look = async () => {
      seen = await this.get(kind, key);
      return seen ?? { missing: `${kind} ${key} in ${this.cluster.name}` };
    };
    await expect.poll(look).toMatchObject({ kind, ...shape });
    return seen;
  }

  /** Waits until one of the object's conditions matches, and resolves with the object. */
  untilCondition(kind: string, key: string, condition: Json): Promise<Json> {
    return this.until(kind, key, {
      status: { conditions: expect.arrayContaining([expect.objectContaining(condition)]) },
    });
  }

  async untilGone(kind: string, key: string) {
    const path = await this.#served(kind, key);
    await expect.poll(() => this.cluster.api.get(path)).toBeUndefined();
  }

  /** The conditions of a Job that has completed here. Kubernetes 1.30 refuses the first without a success policy. */
  async completionTypes() {
    const { minor } = (await this.cluster.api.get("/version")) as Json;
    return minor === "30" ? ["Complete"] : ["SuccessCriteriaMet", "Complete"];
  }

  /**
   * Write requests served so far, by `resource[/subresource]`, from the server's own counters. Dry runs are left out,
   * and so are deletions of a collection: the namespace controller sends one for every kind, seconds after any test
   * has deleted a Namespace, and Towline sends none.
   */
  async writes() {
    const counts: Record<string, number> = {};
    for (const line of (await this.cluster.api.text("GET", "/metrics")).split("\n")) {
      if (!/^apiserver_request_total\{.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line)) continue;
      if (line.includes('dry_run="All"')) continue;
      const key = [/[{,]resource="(.*?)"/, /subresource="(.*?)"/]
        .flatMap((label) => label.exec(line)?.[1] || [])
        .join("/");
      counts[key] = (counts[key] ?? 0) + Number(line.split(" ").at(-1));
    }
    return counts;
  }

  async #served(kind: string, key: string) {
    await expect.poll(() => this.path(kind, key), { message: `${kind} to be served` }).toBeDefined();
    return (await this.path(kind, key)) as string;
  }

  async #discover() {
    const { api } = this.cluster;
    const { groups } = (await api.get("/apis")) as Json;
    const versions = groups.flatMap((group: Json) => group.versions);
    const kinds = new Map();
    for (const prefix of ["/api/v1", ...versions.map(({ groupVersion }: Json) => `/apis/${groupVersion}`)]) {
      const list: Json = await api.get(prefix).catch(() => undefined);
      for (const { name, kind, namespaced } of list?.resources ?? []) {
        if (!name.includes("/") && !kinds.has(kind)) kinds.set(kind, { prefix, plural: name, namespaced });
      }
    }
    known.set(this.cluster, kinds);
  }
}
