import { dig, digObjects } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop } from "./assigned.ts";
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

export const apiService: KindRules = {
  ...generic,
  normalize: (manifest) => dropInjectedBundles(manifest, [manifest.spec]),
};

export const webhookConfiguration: KindRules = {
  ...generic,
  normalize(manifest) {
    const clientConfigs = digObjects(manifest, "webhooks").map(({ clientConfig }) => clientConfig);
    dropInjectedBundles(manifest, clientConfigs);
  },
};
