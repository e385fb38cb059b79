import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { LocalCluster } from "../../hack/fleet/cluster.ts";
import type { ControlPlane } from "../../hack/fleet/control-plane.ts";
import { reservePort } from "../../hack/fleet/ports.ts";
import { type Json, Server } from "./server.ts";

/** Runs a chart's containers as local processes, with their rendered arguments, Secrets and service accounts. */
export class ChartHost extends Server {
  readonly #plane: ControlPlane;
  readonly #ports = new Map<string, number>();
  #runs = 0;

  constructor(plane: ControlPlane, cluster: LocalCluster) {
    super(cluster);
    this.#plane = plane;
  }

  async install(namespace: string, text: string) {
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    const manifest = JSON.stringify({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } });
    await this.kubectl(["apply", "--server-side", "--validate=strict", "-f", "-"], `${manifest}\n---\n${text}`);
  }

  async files(secret: string): Promise<Record<string, string>> {
    const { data = {} } = (await this.get("Secret", secret)) ?? {};
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value as string)]));
  }

  /** Stands in for the token that a pod would have mounted. */
  async kubeconfigOf(namespace: string, pod: Json) {
    const token = (await this.kubectl(["-n", namespace, "create", "token", pod.serviceAccountName])).trim();
    const config = JSON.parse(readFileSync(this.cluster.kubeconfig, "utf8"));
    config.users[0].user = { token };
    const name = `${this.cluster.name}-${namespace}-${pod.serviceAccountName}.kubeconfig`;
    return this.#plane.supervisor.directory.writeState(name, JSON.stringify(config));
  }

  /** The free port that stands for one of the control plane's. */
  async port(inPod: string) {
    if (!this.#ports.has(inPod)) this.#ports.set(inPod, await reservePort());
    return this.#ports.get(inPod) as number;
  }

  /** Moves the control plane's addresses to loopback. */
  async localize(text: string) {
    let local = text.replace(/https:\/\/[\w.-]+\.svc:/, "https://127.0.0.1:").replace("//0.0.0.0:", "//127.0.0.1:");
    for (const port of ["2379", "2380", "2381", "6443", "10257"]) {
      local = local.replace(new RegExp(`(?<=127\\.0\\.0\\.1:|port=)${port}\\b`), String(await this.port(port)));
    }
    return local;
  }

  /** The container's command line, with its volumes written out and its environment set through `env`. */
  async commandOf(namespace: string, pod: Json, container: Json, flags: string[] = []): Promise<[string, ...string[]]> {
    const { programs, supervisor } = this.#plane;
    const root = supervisor.directory.state(`${this.cluster.name}-${namespace}`);
    for (const { name, mountPath } of container.volumeMounts ?? []) {
      mkdirSync(join(root, mountPath), { recursive: true });
      const volume = pod.volumes.find((each: Json) => each.name === name);
      for (const { secret } of volume?.projected?.sources ?? (volume?.secret ? [volume] : [])) {
        for (const [key, text] of Object.entries(
          await this.files(`${namespace}/${secret.secretName ?? secret.name}`),
        )) {
          const file = secret.items ? secret.items.find((item: Json) => item.key === key)?.path : key;
          if (file) writeFileSync(join(root, mountPath, file), key === "kubeconfig" ? await this.localize(text) : text);
        }
      }
    }
    const env: string[] = [];
    for (const { name, value, valueFrom } of container.env ?? []) {
      const reference = valueFrom?.secretKeyRef;
      env.push(`${name}=${reference ? (await this.files(`${namespace}/${reference.name}`))[reference.key] : value}`);
    }
    const [program, ...args] = [...container.command, ...container.args];
    const words: string[] = [];
    for (const word of [...env, programs[program as "node"], ...args]) {
      const moved = word.replace(/(?<==)(?=\/etc\/towline|\/var\/lib\/etcd)/, root);
      words.push(
        word.startsWith("/opt/towline/") ? join(programs.distDir, basename(word)) : await this.localize(moved),
      );
    }
    return ["/usr/bin/env", ...words, ...flags];
  }

  async start(namespace: string, pod: Json, container: Json, flags: string[] = []) {
    const name = `${this.cluster.name}-chart-${container.name}-${++this.#runs}`;
    const command = await this.commandOf(namespace, pod, container, flags);
    return this.#plane.supervisor.define({ name, command }).start();
  }
}
