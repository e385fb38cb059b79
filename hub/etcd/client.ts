import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ETCD_CALL_MS, ETCD_MAINTENANCE_MS } from "../timings.ts";

/** etcd/ keeps the chart's bundled etcd: who its members are, and how much room it has. It runs apart from the hub. */

/** One of the pods that should run etcd. */
export interface Member {
  readonly name: string;
  readonly clientUrl: string;
  readonly peerUrl: string;
  /** Where the pod answers, in place of etcd, while its volume is empty. */
  readonly gateUrl: string;
}

export interface Status {
  readonly clusterId: string;
  readonly revision: string;
  readonly hasLeader: boolean;
  readonly isLeader: boolean;
  readonly isLearner: boolean;
  /** The database file, which is what counts against the quota. */
  readonly sizeBytes: number;
  /** What a defragmentation would leave of it. */
  readonly usedBytes: number;
}

/** A member as the cluster has it on record. A learner copies the data, and has no vote. */
export interface Listed {
  readonly ID: string;
  readonly peerURLs: readonly string[];
  readonly isLearner?: boolean;
}

export interface Alarm {
  readonly memberID: string;
  readonly alarm: string;
}

interface StatusReply {
  readonly header: { readonly cluster_id: string; readonly member_id: string; readonly revision: string };
  readonly leader?: string;
  readonly isLearner?: boolean;
  readonly dbSize?: string;
  readonly dbSizeInUse?: string;
}

/** gRPC's OUT_OF_RANGE, with which etcd refuses to compact a revision twice. */
const ALREADY_COMPACTED = 11;

class EtcdError extends Error {
  override readonly name = "EtcdError";
  readonly code: number | undefined;

  constructor(message: string, code: number | undefined) {
    super(message);
    this.code = code;
  }
}

/** The files of a mounted certificate Secret. */
export async function readTls(dir: string): Promise<{ ca: string; cert: string; key: string }> {
  const read = (file: string): Promise<string> => readFile(join(dir, file), "utf8");
  return { ca: await read("ca.crt"), cert: await read("tls.crt"), key: await read("tls.key") };
}

/** Calls the JSON form of etcd's API, in which 64-bit numbers are strings and zero values are left out. */
export class EtcdClient {
  readonly #tlsDir: string;
  readonly #signal: AbortSignal;

  constructor(tlsDir: string, signal: AbortSignal) {
    this.#tlsDir = tlsDir;
    this.#signal = signal;
  }

  async status(member: Member): Promise<Status> {
    const { header, leader, ...reply } = await this.#call<StatusReply>(member.clientUrl, "/v3/maintenance/status");
    return {
      clusterId: header.cluster_id,
      revision: header.revision,
      hasLeader: leader !== undefined,
      isLeader: leader === header.member_id,
      isLearner: reply.isLearner ?? false,
      sizeBytes: Number(reply.dbSize ?? 0),
      usedBytes: Number(reply.dbSizeInUse ?? 0),
    };
  }

  async members(via: Member): Promise<Listed[]> {
    return (await this.#call<{ members: Listed[] }>(via.clientUrl, "/v3/cluster/member/list")).members;
  }

  /** Resolves to the members after the change, but for a promotion. */
  async change(via: Member, verb: "add" | "remove" | "update" | "promote", member: Partial<Listed>): Promise<Listed[]> {
    return (
      (await this.#call<{ members?: Listed[] }>(via.clientUrl, `/v3/cluster/member/${verb}`, member)).members ?? []
    );
  }

  /** The alarms with which etcd refuses writes for want of room. */
  async spaceAlarms(via: Member): Promise<Alarm[]> {
    const { alarms = [] } = await this.#call<{ alarms?: Alarm[] }>(via.clientUrl, "/v3/maintenance/alarm");
    return alarms.filter(({ alarm }) => alarm === "NOSPACE");
  }

  async disarm(via: Member, alarm: Alarm): Promise<void> {
    await this.#call(via.clientUrl, "/v3/maintenance/alarm", { ...alarm, action: "DEACTIVATE" });
  }

  /** Drops the versions that were replaced before `revision`. The present version of every key stays. */
  async compact(via: Member, revision: string): Promise<void> {
    try {
      await this.#call(via.clientUrl, "/v3/kv/compaction", { revision, physical: true }, ETCD_MAINTENANCE_MS);
    } catch (error) {
      if (!(error instanceof EtcdError && error.code === ALREADY_COMPACTED)) throw error;
    }
  }

  async defragment(member: Member): Promise<void> {
    await this.#call(member.clientUrl, "/v3/maintenance/defragment", {}, ETCD_MAINTENANCE_MS);
  }

  /** True only on the pod's own word. One that does not answer may well have data. */
  isEmpty(member: Member): Promise<boolean> {
    return this.#call(member.gateUrl, "/empty").then(
      () => true,
      () => false,
    );
  }

  async openGate(member: Member): Promise<void> {
    await this.#call(member.gateUrl, "/open");
  }

  async #call<Reply>(base: string, path: string, body: object = {}, timeoutMs = ETCD_CALL_MS): Promise<Reply> {
    const url = new URL(path, base);
    const options = {
      method: "POST",
      agent: false,
      signal: AbortSignal.any([this.#signal, AbortSignal.timeout(timeoutMs)]),
      // Read each time, as they are renewed.
      ...(await readTls(this.#tlsDir)),
      // etcd's CA signs no other server, and each member's certificate has this name.
      servername: "localhost",
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, options, resolve).on("error", reject).end(JSON.stringify(body));
    }).catch((cause: unknown) => {
      throw new Error(`no answer from ${url}`, { cause });
    });
    const answer = await text(response);
    if (response.statusCode === 200) return JSON.parse(answer);
    const { message = answer.trim(), code } = answer.startsWith("{") ? JSON.parse(answer) : {};
    throw new EtcdError(`${url}: ${message}`, code);
  }
}
