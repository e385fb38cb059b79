import type { Content } from "../../../kube/api/content.ts";
import { type BundleTerms, bundleTermsOf } from "../../model/bundle.ts";
import { type Outline, outlineOf } from "../../model/outline.ts";
import type { HubSnapshot } from "../../model/snapshot.ts";
import type { Template } from "../../model/template.ts";

/** bundle/ holds what is special in the plan for a Bundle: whether it may be sent, and what it waits for. */

export interface OpenBundle extends Outline {
  readonly terms: BundleTerms;
  readonly content: Content;
}

/** What a Bundle holds, or undefined while its content is not here. Inline manifests count before they are stored. */
export function openBundle(
  hub: Pick<HubSnapshot, "content" | "interpreter">,
  template: Template,
): OpenBundle | undefined {
  const terms = bundleTermsOf(template);
  const content =
    template.inline?.hash === terms.content ? template.inline : hub.content(template.identity, terms.content);
  return content && { terms, content, ...outlineOf(hub.interpreter, content, terms.defaultNamespace) };
}

export function contentMissing(template: Template): string {
  return `the hub does not have the content ${bundleTermsOf(template).content}; run towline bundle apply to store it`;
}
