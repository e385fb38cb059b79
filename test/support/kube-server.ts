import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import type { LocalCluster } from "../../hack/fleet/cluster.ts";
import { type ControlPlane, startControlPlane } from "../../hack/fleet/control-plane.ts";
import { CRDS } from "../../kube/client/builtin.ts";
import { KubeClient } from "../../kube/client/client.ts";
import { type KubeContext, loadContext, type UserEntry } from "../../kube/client/kubeconfig.ts";
import { collectionPath, type Resource } from "../../kube/client/resources.ts";
import { Transport } from "../../kube/client/transport.ts";
import type { Manifest } from "../../kube/meta/objects.ts";
import { TcpProxy } from "./tcp-proxy.ts";

export interface ClientOptions {
  /** The default is the administrator. */
  readonly user?: UserEntry;
  readonly through?: TcpProxy;
  readonly pingIntervalMs?: number;
}

/** One API server, without controllers, for the test file that constructs this. What it hands out lasts one test. */
export class KubeServer {
  readonly dir: string = mkdtempSync(join(tmpdir(), "towline-kube-"));
  #plane!: ControlPlane;
  #context!: KubeContext;

  constructor() {
    beforeAll(async () => {
      this.#plane = await startControlPlane({ dir: join(this.dir, "fleet"), hubControllers: "none", fsync: false });
      this.#context = await loadContext({ kubeconfig: this.cluster.kubeconfig });
    });
    afterAll(async () => {
      await this.#plane?.stop();
      rmSync(this.dir, { recursive: true, force: true });
    });
  }

  get cluster(): LocalCluster {
    return this.#plane.hub;
  }

  client({ user = this.#context.user, through, pingIntervalMs }: ClientOptions = {}): KubeClient {
    const cluster = { ...this.#context.cluster, ...(through && { server: `https://127.0.0.1:${through.port}` }) };
    const transport = new Transport({ cluster, user }, { userAgent: "test", pingIntervalMs });
    const stop = new AbortController();
    onTestFinished(async () => {
      stop.abort();
      await transport.close();
    });
    return new KubeClient(transport, stop.signal);
  }

  async proxy(): Promise<TcpProxy> {
    const proxy = await TcpProxy.start(Number(new URL(this.#context.cluster.server).port));
    onTestFinished(() => proxy.close());
    return proxy;
  }

  /** Resolves once the server serves a new namespaced kind that takes any field. */
  async defineKind(kind: string): Promise<Resource<Manifest>> {
    const { api } = this.cluster;
    const resource = { apiVersion: "example.test/v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    await api.create(collectionPath(CRDS), {
      metadata: { name: `${resource.plural}.example.test` },
      spec: {
        group: "example.test",
        names: { kind, plural: resource.plural },
        scope: "Namespaced",
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    });
    await this.#plane.supervisor.waitFor(`${kind} to be served`, [this.cluster.apiServer], async () =>
      Boolean(await api.get(collectionPath(resource))),
    );
    return resource;
  }
}
