import { dig, digObjects, isObject, type JsonObject, jsonEqual } from "../meta/json.ts";
import { groupKind, type Manifest } from "../meta/objects.ts";
import { parseMillis } from "../meta/quantity.ts";
import { drop } from "./assigned.ts";

/** How an object that runs once and is then removed by its own cluster stands. */
export interface Expiry {
  readonly finished: boolean;
  /** The earliest time at which its cluster could remove it. Undefined while it cannot finish. */
  readonly earliestMs: number | undefined;
}

/** What of a kind belongs to the member, even where a manifest declares it. Each copes with any shape. */
export interface Retention {
  /** Removes, in place, what the member's controllers fill in. */
  readonly cede?: (manifest: Manifest) => void;
  /** Copies, in place, what the member has set and would refuse to have undone. */
  readonly retain?: (manifest: Manifest, live: Manifest) => void;
  /** A top-level list of names, to which controllers add, but which an apply replaces whole. */
  readonly sharedList?: string;
  /** Undefined for an object that stays until someone deletes it. */
  readonly expiry?: (live: Manifest) => Expiry | undefined;
}

/** Declaring a field as empty would still make it ours, and so make filling it in drift. */
function dropBlank(parent: unknown, ...fields: readonly string[]): void {
  const isBlank = (field: string): boolean => [null, "", [], {}].some((blank) => jsonEqual(dig(parent, field), blank));
  drop(parent, ...fields.filter(isBlank));
}

function withoutAnnotations(...keys: readonly string[]): Retention {
  return { cede: ({ metadata }) => drop(metadata.annotations, ...keys) };
}

const INJECTION = /^cert-manager\.io\/inject-|^service\.(alpha|beta)\.openshift\.io\/inject-cabundle$/;

/** A caBundle is an injector's where an annotation asks for one, or where it is a blank placeholder such as `Cg==`. */
function injectedInto(holders: (manifest: Manifest) => unknown[]): Retention {
  return {
    cede(manifest) {
      const annotations = Object.entries(manifest.metadata.annotations ?? {});
      const isInjected = annotations.some(([key, value]) => INJECTION.test(key) && value !== "false");
      for (const holder of holders(manifest)) {
        const bundle = Buffer.from(String(dig(holder, "caBundle") ?? ""), "base64").toString();
        if (isInjected || bundle.trim() === "") drop(holder, "caBundle");
      }
    },
  };
}

const webhooks = injectedInto((manifest) => digObjects(manifest, "webhooks").map(({ clientConfig }) => clientConfig));

const pod: Retention = {
  cede: ({ spec }) => dropBlank(spec, "nodeName", "serviceAccountName", "tolerations", "imagePullSecrets"),
  // The list is replaced whole, admission adds to it, and nothing may leave it.
  retain({ spec }, live) {
    if (!isObject(spec) || !Array.isArray(spec.tolerations)) return;
    const ours = digObjects(spec, "tolerations");
    const isAlike = (a: JsonObject, b: JsonObject): boolean =>
      ["key", "operator", "value", "effect"].every((field) => (a[field] || "") === (b[field] || ""));
    const theirs = digObjects(live, "spec", "tolerations").filter((each) => !ours.some((own) => isAlike(own, each)));
    spec.tolerations = [...spec.tolerations, ...theirs];
  },
};

const claim: Retention = {
  cede({ metadata, spec }) {
    drop(metadata.annotations, "pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller");
    dropBlank(spec, "volumeName");
    // An empty class means "no class", which is a choice. Only null leaves it to the member.
    if (dig(spec, "storageClassName") === null) drop(spec, "storageClassName");
  },
  // A volume that has grown cannot shrink.
  retain(manifest, live) {
    const requests = dig(manifest, "spec", "resources", "requests");
    const theirs = dig(live, "spec", "resources", "requests", "storage");
    if (isObject(requests) && parseMillis(theirs) > parseMillis(requests.storage)) requests.storage = theirs;
  },
};

const service: Retention = {
  // A dual-stack member adds the second family, and gives it up only for SingleStack.
  retain({ spec }, live) {
    if (!isObject(spec) || spec.ipFamilyPolicy !== "PreferDualStack" || !Array.isArray(spec.ipFamilies)) return;
    const theirs = dig(live, "spec", "ipFamilies");
    if (Array.isArray(theirs) && theirs[0] === spec.ipFamilies[0] && theirs.length > 1) spec.ipFamilies = theirs;
  },
};

const job: Retention = {
  // Dividing a Job anew would change its share of completions, which is fixed once it exists.
  retain({ spec }, live) {
    const isFixed = dig(live, "spec", "completionMode") !== "Indexed";
    if (isFixed && isObject(spec) && "completions" in spec) spec.completions = dig(live, "spec", "completions");
  },
  expiry(live) {
    const ttlSeconds = dig(live, "spec", "ttlSecondsAfterFinished");
    if (typeof ttlSeconds !== "number") return undefined;
    const finished = digObjects(live, "status", "conditions").some(
      ({ type, status }) => (type === "Complete" || type === "Failed") && status === "True",
    );
    const earliestMs = Date.parse(live.metadata.creationTimestamp ?? "") + ttlSeconds * 1000;
    return { finished, earliestMs: dig(live, "spec", "suspend") ? undefined : earliestMs };
  },
};

const RETENTION = new Map<string, Retention>([
  ["APIService.apiregistration.k8s.io", injectedInto(({ spec }) => [spec])],
  ["ClusterRole.rbac.authorization.k8s.io", { cede: (role) => role.aggregationRule && drop(role, "rules") }],
  ["ConfigMap", { cede: (map) => dropBlank(map, "data", "binaryData") }],
  [
    "CustomResourceDefinition.apiextensions.k8s.io",
    injectedInto(({ spec }) => [dig(spec, "conversion", "webhook", "clientConfig")]),
  ],
  ["DaemonSet.apps", withoutAnnotations("deprecated.daemonset.template.generation")],
  ["Deployment.apps", withoutAnnotations("deployment.kubernetes.io/revision")],
  ["Job.batch", job],
  ["MutatingWebhookConfiguration.admissionregistration.k8s.io", webhooks],
  ["PersistentVolumeClaim", claim],
  ["Pod", pod],
  ["Secret", { cede: (secret) => dropBlank(secret, "data") }],
  ["Service", service],
  [
    "ServiceAccount",
    { cede: (account) => dropBlank(account, "secrets", "imagePullSecrets"), sharedList: "imagePullSecrets" },
  ],
  ["ValidatingWebhookConfiguration.admissionregistration.k8s.io", webhooks],
]);

export function retentionFor(type: { apiVersion: string; kind: string }): Retention {
  return RETENTION.get(groupKind(type)) ?? {};
}
