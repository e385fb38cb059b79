import { expect } from "vitest";
import type { Command } from "../../../hack/e2e/provider.ts";
import type { Json } from "../../support/server.ts";

/** Runs a command with KUBECONFIG set, and resolves to its output. */
export type Runner = (command: Command, input?: string) => Promise<string>;

/** `namespace/name` or `name`, as kubectl's arguments. A key that ends in `/` gives the whole namespace. */
function select(key: string) {
  const [name, namespace] = key.split("/").reverse();
  return [...(name ? [name] : []), ...(namespace ? [`--namespace=${namespace}`] : [])];
}

/** One API server, reached as a user reaches it: through kubectl, helm and towline. */
export class Client {
  readonly name: string;
  readonly run: Runner;

  constructor(name: string, run: Runner) {
    this.name = name;
    this.run = run;
  }

  kubectl(...args: string[]) {
    return this.run(["kubectl", ...args]);
  }

  helm(...args: string[]) {
    return this.run(["helm", ...args]);
  }

  /** Undefined if there is no such object. */
  async get(kind: string, key: string): Promise<Json> {
    const output = await this.kubectl("get", kind, ...select(key), "--ignore-not-found", "--output=json");
    return output ? JSON.parse(output) : undefined;
  }

  async list(kind: string, namespace: string, selector = ""): Promise<Json[]> {
    return JSON.parse(await this.kubectl("get", kind, "-n", namespace, `--selector=${selector}`, "--output=json"))
      .items;
  }

  async apply(...items: Json[]) {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    await this.run(["kubectl", "apply", "--server-side", "--filename=-"], list);
  }

  /** Resolves once the object has gone. */
  async delete(kind: string, key: string) {
    await this.kubectl("delete", kind, ...select(key), "--wait=false");
    await this.untilGone(kind, key);
  }

  /** Waits until the object exists and matches. */
  async until(kind: string, key: string, shape: Json = {}) {
    const message = `${kind} ${key} in ${this.name}`;
    await expect.poll(() => this.get(kind, key), { message }).toMatchObject({ metadata: {}, ...shape });
  }

  untilCondition(kind: string, key: string, type: string, status = "True") {
    const conditions = expect.arrayContaining([expect.objectContaining({ type, status })]);
    return this.until(kind, key, { status: { conditions } });
  }

  async untilGone(kind: string, key: string) {
    await expect.poll(() => this.get(kind, key), { message: `${kind} ${key} in ${this.name}` }).toBeUndefined();
  }
}
