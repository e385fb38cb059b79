import { expect, test } from "vitest";
import { Annotation } from "../../kube/api/keys.ts";
import { KubeClient } from "../../kube/client/client.ts";
import { withoutSecrets } from "../../kube/client/secret-refusals.ts";
import { Interpreter } from "../../kube/kinds/interpreter.ts";
import { ApiError } from "../../kube/meta/errors.ts";
import { neededRights } from "../observe/rights.ts";
import { writerOf } from "./account.ts";
import { failureOf } from "./failure.ts";
import { pruneTerms } from "./prune.ts";
import { resolve } from "./resolve.ts";

const discovery = {
  find: ({ apiVersion, kind }) => ({
    apiVersion,
    kind,
    plural: "things",
    namespaced: kind !== "Namespace",
    watchable: true,
  }),
  definitionOf: () => undefined,
};
const object = (kind, annotations = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { namespace: "shop", name: "a", annotations },
});
const template = object("ConfigMap", { [Annotation.bindingNamespace]: "shop" });
const named = { serviceAccountName: "deployer" };

test.each([
  ["a template", template, {}, "AccountRequired"],
  ["a Bundle", object("ConfigMap"), { bundle: { defaultNamespace: "shop", confined: true } }, "AccountRequired"],
  ["a template with an account", template, named, "deployer"],
  ["a cluster-scoped object with an account", object("Namespace"), named, "OutsideNamespace"],
  ["a Namespace", object("Namespace"), {}, "agent"],
  ["a ClusterBundle", object("ConfigMap"), { bundle: { defaultNamespace: "shop" } }, "agent"],
  ["what the hub or an admin wrote", object("ResourceQuota"), {}, "agent"],
])("where an account is required, %s", (_, manifest, spec, outcome) => {
  const context = { discovery, interpreter: new Interpreter(), homeNamespace: "ops", requiresAccount: true };
  const [{ wanted, failure }] = resolve({ ...spec, workload: { manifests: [structuredClone(manifest)] } }, context);
  expect(failure?.reason ?? wanted.account ?? "agent").toBe(outcome);
});

test("where an account is required, an import's Service needs one, and its endpoints do not", () => {
  const context = { discovery, interpreter: new Interpreter(), homeNamespace: "ops", requiresAccount: true };
  const manifests = [object("Service"), { ...object("EndpointSlice"), apiVersion: "discovery.k8s.io/v1" }];
  const items = resolve({ workload: { manifests } }, context, true);
  expect(items.map(({ failure }) => failure?.reason)).toEqual(["AccountRequired", undefined]);
});

const USER = "system:serviceaccount:shop:deployer";

test.each([
  [`secrets "a" is forbidden: User "${USER}" cannot patch resource "secrets"`, "AccountDenied"],
  ['secrets "a" is forbidden: exceeded quota: all', "Forbidden"],
  ['serviceaccounts "deployer" is forbidden: User "agent" cannot impersonate resource "serviceaccounts"', "Forbidden"],
])("the refusal '%s' is %s", async (message, reason) => {
  const path = "/api/v1/namespaces/shop/secrets/a";
  const users = [];
  const send = async ({ as }) => {
    users.push(as);
    throw withoutSecrets(new ApiError(403, { message }), path);
  };
  const client = new KubeClient({ server: "", send }, new AbortController().signal);
  const writer = writerOf(client, { account: "deployer", ref: { namespace: "shop" } });
  const failure = await writer.dryRun().text({ method: "PATCH", path }).catch(failureOf);
  expect(failure).toMatchObject({ reason, retry: true, message: expect.stringContaining(message) });
  expect(users).toEqual([USER]);
});

test("only an unjoin deletes with the agent's own rights", () => {
  const accounts = [false, true].map((unjoining) => pruneTerms({ deleting: true, unjoining }, named).account);
  expect(accounts).toEqual(["deployer", undefined]);
});

test("the agent needs to impersonate each account that its Works name", () => {
  const works = [
    { specJson: JSON.stringify(named), inventory: [{ apiVersion: "v1", kind: "Secret", namespace: "shop" }] },
  ];
  const rights = neededRights({ homeNamespace: "ops", allows: {}, discovery, works });
  expect(rights).toContainEqual({
    verb: "impersonate",
    resource: "serviceaccounts",
    name: "deployer",
    namespaces: ["shop"],
  });
});
