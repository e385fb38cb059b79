import { generateKeyPairSync } from "node:crypto";
import { Metadata } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";
import { callOnce } from "../../agent/link/enrolment.ts";
import { INSTANCE_KEY, PROTOCOL_VERSION } from "../../kube/api/stream.ts";
import { dial, type Tls } from "../../kube/program/dial.ts";
import { type Address, parseDialAddress } from "../../kube/program/flags.ts";
import {
  AgentServiceClient,
  ClusterReport,
  Digest,
  Hello,
  type SyncRequest,
  type SyncResponse,
} from "../../proto/towline/v1/agent.ts";
import { EnrolmentServiceClient } from "../../proto/towline/v1/enrolment.ts";

const NEVER = new AbortController().signal;
/** Decodes to a message of defaults. */
const NOTHING = Buffer.alloc(0);

const hello = (memberId: string) => ({
  ...Hello.decode(NOTHING),
  protocol: PROTOCOL_VERSION,
  version: "test",
  memberId,
});

/** The metadata with which an agent process opens its stream. */
export function asInstance(instance = "test") {
  const metadata = new Metadata();
  metadata.set(INSTANCE_KEY, instance);
  return metadata;
}

export function newKeys() {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return {
    publicKey: publicKey.export({ type: "spki", format: "der" }),
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  };
}

/** Makes single calls to a hub's gRPC endpoint, as an agent would. */
export class HubCaller {
  readonly #address: Address;
  readonly #ca: string;

  constructor(address: string, ca: string) {
    this.#address = parseDialAddress(address);
    this.#ca = ca;
  }

  enrol(request: { token: string; cluster: string; memberId: string; publicKey: Buffer }) {
    const client = dial(EnrolmentServiceClient, this.#address, { ca: this.#ca });
    return callOnce(client, client.enrol, { ...request, profile: undefined }, NEVER);
  }

  renew(tls: Tls) {
    const client = dial(EnrolmentServiceClient, this.#address, { ca: this.#ca, ...tls });
    return callOnce(client, client.renew, { publicKey: newKeys().publicKey }, NEVER);
  }

  /** Opens a stream as a healthy agent that holds nothing. It lasts until the test ends. */
  open(tls: Tls, memberId: string) {
    const client = dial(AgentServiceClient, this.#address, { ca: this.#ca, ...tls });
    const call = client.sync(asInstance());
    const received: SyncResponse["message"][] = [];
    const ended = new Promise((resolve) => call.on("error", resolve));
    call.on("data", ({ message }) => received.push(message));
    onTestFinished(() => {
      call.cancel();
      client.close();
    });
    const send = ($case: string, value: object) => call.write({ message: { $case, value } } as SyncRequest);
    send("hello", hello(memberId));
    send("cluster", { ...ClusterReport.decode(NOTHING), healthy: true, factsJson: Buffer.from("{}") });
    send("digest", { ...Digest.decode(NOTHING), last: true });
    return { send, received, ended };
  }

  /** Opens a stream and says Hello. Resolves with the kind of the hub's first message, or rejects with its status. */
  greet(tls: Tls, memberId: string) {
    const client = dial(AgentServiceClient, this.#address, { ca: this.#ca, ...tls });
    const call = client.sync(asInstance());
    call.write({ message: { $case: "hello", value: hello(memberId) } });
    return new Promise((resolve, reject) => {
      call.on("error", reject).on("data", ({ message }) => resolve(message?.$case));
    }).finally(() => {
      call.cancel();
      client.close();
    });
  }
}
