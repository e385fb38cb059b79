import type { ImageOverrider } from "../../../../kube/api/override-policy.ts";
import { Problem } from "./problem.ts";

/** `[registry/]repository[:tag][@digest]`, as written. A part that is absent is empty. */
interface Image {
  readonly registry: string;
  readonly repository: string;
  readonly tag: string;
  readonly digest: string;
}

const HOST = /^(?:[A-Za-z0-9](?:[A-Za-z0-9.-]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(?::\d+)?$/;
const PATH_SEGMENT = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^[A-Za-z][A-Za-z0-9+._-]*:[0-9A-Fa-f]{32,}$/;

function cut(text: string, index: number): [before: string, after: string] {
  return index < 0 ? [text, ""] : [text.slice(0, index), text.slice(index + 1)];
}

function parseImage(reference: string): Image {
  const [named, digest] = cut(reference, reference.indexOf("@"));
  const [name, tag] = cut(named, named.indexOf(":", named.lastIndexOf("/") + 1));
  const [first, rest] = cut(name, name.indexOf("/"));
  const hosted = rest !== "" && (first === "localhost" || /[.:]/.test(first));
  return { registry: hosted ? first : "", repository: hosted ? rest : name, tag, digest };
}

function formatImage({ registry, repository, tag, digest }: Image): string {
  return `${registry && `${registry}/`}${repository}${tag && `:${tag}`}${digest && `@${digest}`}`;
}

/** A host, perhaps with a path: a mirror often serves each upstream registry under a prefix. */
function isPrefix(text: string): boolean {
  const [first = "", ...rest] = text.split("/");
  return (HOST.test(first) || PATH_SEGMENT.test(first)) && rest.every((segment) => PATH_SEGMENT.test(segment));
}

/** A digest outranks a tag when the image is pulled, so a new tag would change nothing if the old digest stayed. */
function withVersion(image: Image, { operator, value = "" }: ImageOverrider): Image {
  if (operator === "remove") return { ...image, tag: "", digest: "" };
  if (operator === "add" && value === "") return image;
  const [written, digest] = DIGEST.test(value) ? ["", value] : cut(value, value.indexOf("@"));
  if (operator === "add" && written && image.digest && !image.tag) {
    throw new Problem("the image has a digest and no tag to add to");
  }
  const tag = operator === "add" ? image.tag + written : written;
  const valid = value.includes("@") || digest ? DIGEST.test(digest) && (!tag || TAG.test(tag)) : TAG.test(tag);
  if (!valid) throw new Problem("the result is not a valid tag or digest");
  return { ...image, tag, digest };
}

/** Changes one component of an image reference. The others stay as written, and are not judged. */
export function overrideImage(reference: string, overrider: ImageOverrider): string {
  const image = parseImage(reference);
  const { component, operator, value = "" } = overrider;
  if (component === "Tag") return formatImage(withVersion(image, overrider));

  const changed = (part: string): string => (operator === "remove" ? "" : operator === "add" ? part + value : value);
  if (component === "Registry") {
    const registry = changed(image.registry);
    if (registry && !isPrefix(registry)) throw new Problem("the result is not a valid registry");
    return formatImage({ ...image, registry });
  }
  const repository = changed(image.repository);
  // An image with no registry may gain one this way.
  const valid = isPrefix(repository) && PATH_SEGMENT.test(repository.slice(repository.lastIndexOf("/") + 1));
  if (!valid) throw new Problem("the result is not a valid repository");
  return formatImage({ ...image, repository });
}
