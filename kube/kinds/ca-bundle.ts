import { dig, digObjects, isObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop, ownersOf } from "./assigned.ts";
import { generic } from "./generic.ts";
import type { KindRules } from "./rules.ts";

/** The kinds in which an injector, such as cert-manager's, fills in a `caBundle`. */

const INJECTION = /^cert-manager\.io\/inject-|^service\.(alpha|beta)\.openshift\.io\/inject-cabundle$/;

/** Removes each caBundle that is an injector's: an annotation asks for one, or it is a placeholder such as `Cg==`. */
export function dropInjectedBundles({ metadata }: Manifest, holders: readonly unknown[]): void {
  const annotations = Object.entries(metadata.annotations ?? {});
  const isInjected = annotations.some(([key, value]) => INJECTION.test(key) && value !== "false");
  for (const holder of holders) {
    const bundle = Buffer.from(String(dig(holder, "caBundle") ?? ""), "base64").toString();
    if (isInjected || bundle.trim() === "") drop(holder, "caBundle");
  }
}

/**
 * Copies the member's caBundle for a Service, since a chart's hooks and controllers make its certificate there. One
 * that the chart declares gets its turn only when the manifest changes.
 */
export function keepBundle(holder: unknown, live: unknown, isChanged: boolean): void {
  const bundle = dig(live, "caBundle");
  if (!isObject(holder) || !holder.service || holder.insecureSkipTLSVerify || !bundle) return;
  if (!isChanged || !holder.caBundle) holder.caBundle = bundle;
}

export const apiService: KindRules = {
  ...generic,
  phase: "admission",
  keepFilled: ({ spec }, live, isChanged) => keepBundle(spec, live.spec, isChanged),
  normalize: (manifest) => dropInjectedBundles(manifest, [manifest.spec]),
};

export const webhookConfiguration: KindRules = {
  ...generic,
  phase: "admission",
  webhooks: (manifest) => digObjects(manifest, "webhooks").map(({ name }) => String(name)),

  keepFilled(manifest, live, isChanged) {
    for (const webhook of digObjects(manifest, "webhooks")) {
      const { name } = webhook;
      const theirs = digObjects(live, "webhooks").find((each) => each.name === name);
      keepBundle(webhook.clientConfig, theirs?.clientConfig, isChanged);
      // Whoever brought the certificate may have tightened the policy with it. A deliverer owns `sideEffects` too.
      const isPatched = ownersOf(live, "webhooks", { name }, "failurePolicy").some(
        (owns) =>
          !owns("webhooks", { name }, "sideEffects") &&
          (theirs?.failurePolicy === "Fail" || owns("webhooks", { name }, "clientConfig", "caBundle")),
      );
      if (isPatched && !isChanged) webhook.failurePolicy = theirs?.failurePolicy;
    }
  },

  normalize(manifest) {
    const clientConfigs = digObjects(manifest, "webhooks").map(({ clientConfig }) => clientConfig);
    dropInjectedBundles(manifest, clientConfigs);
  },
};
