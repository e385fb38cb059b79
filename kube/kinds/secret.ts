import { TerminalError } from "../meta/errors.ts";
import { dig, isObject } from "../meta/json.ts";
import type { Manifest } from "../meta/objects.ts";
import { drop, dropBlank } from "./assigned.ts";
import type { KindRules } from "./rules.ts";

/** The server stores `stringData` as `data`, so only in that form can we own it, and see it drift. */
function foldStringData(secret: Manifest): void {
  if (!isObject(secret.stringData)) return;
  const encoded = Object.entries(secret.stringData).map(([key, text]) => {
    if (typeof text === "string") return [key, Buffer.from(text).toString("base64")];
    throw new TerminalError("InvalidManifest", `stringData.${key} is not a string`);
  });
  secret.data = { ...(isObject(secret.data) && secret.data), ...Object.fromEntries(encoded) };
  delete secret.stringData;
}

export const secret: KindRules = {
  isConfig: true,
  isSecret: true,
  base64Field: "data",

  /** Each member fills a token Secret for its own ServiceAccount. The hub's token must never leave the hub. */
  strip(object) {
    if (object.type !== "kubernetes.io/service-account-token") return;
    const { labels, annotations } = object.metadata;
    drop(annotations, "kubernetes.io/service-account.uid");
    drop(labels, "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since");
    drop(object.data, "token", "ca.crt", "namespace");
    if (Object.keys(object.data ?? {}).length === 0) delete object.data;
  },

  normalize(manifest) {
    foldStringData(manifest);
    dropBlank(manifest, "data");
  },

  /** A chart declares an empty value where its controller is to put a generated one. */
  keepFilled({ data }, live) {
    if (!isObject(data)) return;
    for (const key of Object.keys(data)) if (data[key] === "") data[key] = dig(live, "data", key) ?? "";
  },

  health: () => "Healthy",
};
