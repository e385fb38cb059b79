import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import type { KubeConfig } from "@kubernetes/client-node";
import { jsonEqual } from "../meta/json.ts";
import { unlessAborted } from "../meta/timing.ts";
import type { KubeContext } from "./kubeconfig.ts";

/** What proves the server to us, and us to the server. */
export interface Credentials {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly authorization?: string | undefined;
}

const FILE_REREAD_MS = 60_000;
/** KubeConfig keeps a plugin's answer until it expires, so asking often is cheap. */
const PLUGIN_REREAD_MS = 1_000;
/** Long enough for a person to log in. A plugin that hangs must not hold up every later call. */
const PLUGIN_TIMEOUT_MS = 120_000;

/** Whether a server is reached without TLS. As in client-go, a kubeconfig's credentials are then not even read. */
export function isPlainHttp(server: string): boolean {
  return new URL(server).protocol !== "https:";
}

async function pem(data: string | undefined, path: string | undefined): Promise<string | undefined> {
  if (data) return Buffer.from(data, "base64").toString();
  return path ? readFile(path, "utf8") : undefined;
}

/** client-node costs 30 MB, so it is loaded only for the users that need it: exec plugins and auth providers. */
async function loadPlugins({ cluster, user }: KubeContext): Promise<KubeConfig> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  config.loadFromString(
    JSON.stringify({
      "current-context": "chosen",
      contexts: [{ name: "chosen", context: { cluster: "chosen", user: "chosen" } }],
      clusters: [{ name: "chosen", cluster }],
      users: [{ name: "chosen", user }],
    }),
  );
  return config;
}

/** Reads a context's credentials again as they rotate. Concurrent callers share one read, and so one plugin run. */
export class CredentialSource {
  readonly #context: KubeContext;
  readonly #usesPlugin: boolean;
  #plugins: KubeConfig | undefined;
  #current: Promise<Credentials> | undefined;
  #latest: Credentials | undefined;
  #staleAtMs = 0;

  constructor(context: KubeContext) {
    this.#context = context;
    this.#usesPlugin = Boolean(context.user.exec ?? context.user["auth-provider"]);
  }

  get(): Promise<Credentials> {
    if (this.#current && Date.now() < this.#staleAtMs) return this.#current;
    this.#staleAtMs = Number.POSITIVE_INFINITY;
    this.#current = this.#read().then(
      (credentials) => {
        this.#staleAtMs = Date.now() + (this.#usesPlugin ? PLUGIN_REREAD_MS : FILE_REREAD_MS);
        this.#latest = credentials;
        return credentials;
      },
      (cause: unknown) => {
        this.#staleAtMs = 0;
        throw new Error("cannot get credentials", { cause });
      },
    );
    return this.#current;
  }

  /** The server refused these: read afresh, unless a read is under way or has brought others. */
  invalidate(refused: Credentials | undefined = this.#latest): void {
    if (this.#staleAtMs === Number.POSITIVE_INFINITY || !jsonEqual(refused, this.#latest)) return;
    this.#staleAtMs = 0;
    this.#plugins = undefined;
  }

  async #read(): Promise<Credentials> {
    const { cluster, user } = this.#context;
    if (isPlainHttp(cluster.server)) return {};
    const ca = await pem(cluster["certificate-authority-data"], cluster["certificate-authority"]);
    if (this.#usesPlugin) {
      this.#plugins ??= await loadPlugins(this.#context);
      const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
      const applying = this.#plugins.applyToHTTPSOptions(options);
      await unlessAborted(applying, AbortSignal.timeout(PLUGIN_TIMEOUT_MS)).catch((error: unknown) => {
        // A SyntaxError quotes the plugin's output, which may be a token.
        throw error instanceof SyntaxError ? new Error("the plugin's output is not JSON") : error;
      });
      const authorization = options.headers.Authorization;
      return { ca, cert: options.cert?.toString(), key: options.key?.toString(), authorization };
    }
    const token = user.tokenFile ? (await readFile(user.tokenFile, "utf8")).trim() : user.token;
    return {
      ca,
      cert: await pem(user["client-certificate-data"], user["client-certificate"]),
      key: await pem(user["client-key-data"], user["client-key"]),
      authorization: token ? `Bearer ${token}` : undefined,
    };
  }
}
