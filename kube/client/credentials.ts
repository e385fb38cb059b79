import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import type { KubeConfig } from "@kubernetes/client-node";
import { jsonEqual } from "../meta/json.ts";
import { unlessAborted } from "../meta/timing.ts";
import { ExecPlugin } from "./exec-plugin.ts";
import type { KubeContext } from "./kubeconfig.ts";

/** What proves the server to us, and us to the server. */
export interface Credentials {
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  readonly authorization?: string | undefined;
}

const FILE_REREAD_MS = 60_000;
/** A plugin's answer is kept until it expires, so asking often is cheap. */
const PLUGIN_REREAD_MS = 1_000;
/** An auth provider that hangs must not hold up every later call. */
const PROVIDER_TIMEOUT_MS = 120_000;

/** Whether a server is reached without TLS. As in client-go, a kubeconfig's credentials are then not even read. */
export function isPlainHttp(server: string): boolean {
  return new URL(server).protocol !== "https:";
}

async function pem(data: string | undefined, path: string | undefined): Promise<string | undefined> {
  if (data) return Buffer.from(data, "base64").toString();
  return path ? readFile(path, "utf8") : undefined;
}

/** client-node costs 30 MB, so it is loaded only for the users that need it: those with an auth provider. */
async function loadProvider({ cluster, user }: KubeContext): Promise<KubeConfig> {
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
  #provider: KubeConfig | undefined;
  /** Drops what a plugin or provider has kept of the latest credentials. */
  #forget: (() => void) | undefined;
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
    this.#forget?.();
  }

  async #read(): Promise<Credentials> {
    const { cluster, user } = this.#context;
    if (isPlainHttp(cluster.server)) return {};
    const ca = await pem(cluster["certificate-authority-data"], cluster["certificate-authority"]);
    if (user["auth-provider"] && !user.exec) return { ca, ...(await this.#askProvider()) };
    let token = user.tokenFile ? (await readFile(user.tokenFile, "utf8")).trim() : user.token;
    let cert = await pem(user["client-certificate-data"], user["client-certificate"]);
    let key = await pem(user["client-key-data"], user["client-key"]);
    // As in client-go, credentials that are written down come before a plugin's.
    if (user.exec && !token && !(cert && key)) {
      const plugin = ExecPlugin.of(user.exec, cluster, ca);
      const answer = await plugin.get();
      this.#forget = () => plugin.forget(answer);
      ({ token, cert, key } = answer);
    }
    return { ca, cert, key, authorization: token ? `Bearer ${token}` : undefined };
  }

  async #askProvider(): Promise<Credentials> {
    this.#provider ??= await loadProvider(this.#context);
    this.#forget = () => {
      this.#provider = undefined;
    };
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    const applying = this.#provider.applyToHTTPSOptions(options);
    await unlessAborted(applying, AbortSignal.timeout(PROVIDER_TIMEOUT_MS)).catch((error: unknown) => {
      // A SyntaxError quotes the provider's output, which may be a token.
      throw error instanceof SyntaxError ? new Error("the auth provider's output is not JSON") : error;
    });
    return {
      cert: options.cert?.toString(),
      key: options.key?.toString(),
      authorization: options.headers.Authorization,
    };
  }
}
