import { createPrivateKey, randomBytes } from "node:crypto";
import { newKey } from "../../kube/api/keyring.ts";
import { SECRETS } from "../../kube/client/builtin.ts";
import type { KubeClient } from "../../kube/client/client.ts";
import { hasStatus, ignoring } from "../../kube/meta/errors.ts";
import { decodeSecretData, encodeSecretData, keyOf, type ObjectName, type StringMap } from "../../kube/meta/objects.ts";
import type { Address } from "../../kube/program/flags.ts";
import { Issuer } from "./certificates.ts";
import { filesOf, isFresh, type LeafSecret, leafSecrets, recipeOf } from "./control-plane-certificates.ts";

export interface BundledSettings {
  readonly namespace: string;
  /** Starts each Secret's name. */
  readonly prefix: string;
  /** Where the hub reaches the API server. */
  readonly apiServer: Address;
  readonly apiServerSan?: readonly string[];
  readonly etcdPeer?: readonly string[];
}

const RECIPE = "towline.dev/recipe";

function newKeys(): StringMap {
  const secretbox = { keys: [{ name: "key1", secret: randomBytes(32).toString("base64") }] };
  const encryption = {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "EncryptionConfiguration",
    // Every kind, since Works and others hold copies of Secrets, and this file is never written again.
    resources: [{ resources: ["*.*"], providers: [{ secretbox }] }],
  };
  return {
    "encryption.json": `${JSON.stringify(encryption, null, 2)}\n`,
    // Kubernetes takes the public half of an EC key only from this encoding.
    "service-account.key": createPrivateKey(newKey().privateKey).export({ type: "sec1", format: "pem" }).toString(),
  };
}

/** Never changes a Secret that exists: etcd's data can be read with no other key. */
async function ensureKeys(client: KubeClient, metadata: ObjectName): Promise<boolean> {
  const keys = newKeys();
  const existing = await client.get(SECRETS, metadata);
  if (!existing) {
    return Boolean(await client.create(SECRETS, { metadata, data: encodeSecretData(keys) }).catch(ignoring(409)));
  }
  const missing = Object.keys(keys).filter((file) => !existing.data?.[file]);
  if (missing.length > 0) throw new Error(`Secret ${keyOf(metadata)} lacks ${missing.join(" and ")}: restore it`);
  return false;
}

async function ensureLeaf(client: KubeClient, name: ObjectName, leaf: LeafSecret, issuer: Issuer): Promise<boolean> {
  const recipe = recipeOf(leaf, issuer.bundle);
  for (;;) {
    const existing = await client.get(SECRETS, name);
    const annotations = existing?.metadata.annotations;
    if (existing && annotations?.[RECIPE] === recipe && isFresh(leaf, decodeSecretData(existing))) return false;
    const draft = {
      metadata: { ...name, ...existing?.metadata, annotations: { ...annotations, [RECIPE]: recipe } },
      type: "kubernetes.io/tls",
      data: encodeSecretData(filesOf(leaf, issuer.bundle, await issuer.issue(leaf))),
    };
    try {
      await (existing ? client.replace(SECRETS, draft) : client.create(SECRETS, draft));
      return true;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}

/**
 * Makes the bundled control plane's keys and CAs where they are absent, and issues the certificates that are absent,
 * outdated or half spent. Runs may overlap. Resolves to the names of the key and certificate Secrets that it wrote.
 */
export async function ensureBundledSecrets(client: KubeClient, settings: BundledSettings): Promise<string[]> {
  const named = (suffix: string): ObjectName => ({
    namespace: settings.namespace,
    name: `${settings.prefix}-${suffix}`,
  });
  const written = (await ensureKeys(client, named("keys"))) ? [named("keys").name] : [];
  const issuers = {
    "apiserver-ca": await Issuer.load(client, named("apiserver-ca")),
    "etcd-ca": await Issuer.load(client, named("etcd-ca")),
  };
  for (const leaf of leafSecrets(settings.apiServer, settings.apiServerSan ?? [], settings.etcdPeer ?? [])) {
    const name = named(leaf.suffix);
    if (await ensureLeaf(client, name, leaf, issuers[leaf.issuer])) written.push(name.name);
  }
  return written;
}
