import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { outputOf } from "../../../hack/bootstrap/child.mjs";
import { Api } from "../../../hack/fleet/api.ts";
import { readKubeconfig } from "../../../hack/fleet/kubeconfig.ts";
import { launch, runToEnd } from "../../support/programs.ts";
import { type Json, Server } from "../../support/server.ts";
import { TestFleet } from "../../support/test-fleet.ts";

export const t = new TestFleet();

/** Someone with a token of their own. Each call to the hub's API server, such as `create` or `kubectl`, is theirs. */
export class User extends Server {
  /** As the API server names them. */
  readonly username: string;
  readonly namespace: string;
  readonly token: string;

  constructor(namespace: string, name: string, token: string) {
    const admin = t.hub.cluster;
    const kubeconfig = join(t.dir, `${namespace}-${name}.kubeconfig`);
    const config = JSON.parse(readFileSync(admin.kubeconfig, "utf8"));
    config.users[0].user = { token };
    config.contexts[0].context.namespace = namespace;
    writeFileSync(kubeconfig, JSON.stringify(config));
    const { server, ca } = readKubeconfig(admin.kubeconfig);
    const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(t.dir, "kubectl")}`];
    const kubectl = (args: readonly string[], input?: string) =>
      outputOf(t.fleet.plane.programs.kubectl, [...flags, ...args], { input });
    super({ ...admin, kubeconfig, api: new Api({ server, ca, token }), kubectl });
    this.username = `system:serviceaccount:${namespace}:${name}`;
    this.namespace = namespace;
    this.token = token;
  }

  /** Discovery is the same for everyone, so all users share the admin's. */
  override path(kind: string, key = "") {
    return t.hub.path(kind, key);
  }

  /** Starts `towline` in their namespace. */
  start(...args: string[]) {
    return launch(t.fleet.plane.programs, "towline", { kubeconfig: this.cluster.kubeconfig }, ...args);
  }

  /** Resolves with `code`, `stdout` and `stderr`. */
  towline(...args: string[]) {
    return this.start(...args).ended;
  }

  /** Binds a ClusterRole to them in a namespace, or with "" everywhere, and waits until that takes effect. */
  async grant(role: string, namespace = this.namespace) {
    const [home, account] = this.username.split(":").slice(2);
    await t.hub.create({
      kind: namespace ? "RoleBinding" : "ClusterRoleBinding",
      metadata: { namespace: namespace || undefined, name: `${home}-${account}-${role}` },
      roleRef: { kind: "ClusterRole", name: role },
      subjects: [{ kind: "ServiceAccount", namespace: home, name: account }],
    });
    const holdsRole = async () => {
      const { rules } = await t.hub.get("ClusterRole", role);
      const last = rules?.findLast((rule: Json) => rule.resources);
      if (!last) return false;
      const [resource, subresource] = last.resources[0].split("/");
      const right = { verb: last.verbs[0], group: last.apiGroups[0], resource, subresource, namespace };
      const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
      return (await this.cluster.api.create<Json>(path, { spec: { resourceAttributes: right } })).status.allowed;
    };
    await expect.poll(holdsRole).toBe(true);
  }
}

let users = 0;

/** A new user who holds only these shipped roles, `edit` by default, in a namespace that exists. */
export async function team(namespace: string, ...roles: string[]) {
  const name = `user-${++users}`;
  await t.hub.create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name } });
  const path = await t.hub.path("ServiceAccount", `${namespace}/${name}`);
  const { status } = await t.hub.cluster.api.create<Json>(`${path}/token`, { spec: {} });
  const user = new User(namespace, name, status.token);
  for (const role of roles.length > 0 ? roles : ["edit"]) await user.grant(role);
  return user;
}

export function tenant(name: string, spec: Json): Json {
  return { apiVersion: "towline.dev/v1alpha1", kind: "Tenant", metadata: { name }, spec };
}

/** Runs `towline` as the hub's admin. */
export const towline = (...args: string[]) =>
  runToEnd(t.fleet.plane.programs, "towline", { kubeconfig: t.hub.cluster.kubeconfig }, ...args);
