import { sign } from "node:crypto";
import { promisify } from "node:util";
import { Server, ServerCredentials, type sendUnaryData } from "@grpc/grpc-js";
import { expect, onTestFinished, test } from "vitest";
import { tryHub } from "../agent/link/trial.ts";
import { Issuer } from "../hub/pki/certificates.ts";
import { fingerprintOf } from "../kube/api/fingerprint.ts";
import { newAuthority } from "../kube/api/signing.ts";
import { HUB_SERVER_NAME } from "../kube/api/stream.ts";
import { EnrolmentServiceService, type GetAuthorityResponse } from "../proto/towline/v1/enrolment.ts";

const [own, other] = await Promise.all([newAuthority("own"), newAuthority("other")]);

test.each([
  { name: "passes if it has the CA's key", signer: own, trial: { credential: "token" } },
  {
    name: "fails if it only shows the CA's certificate",
    signer: other,
    trial: { obstacle: "Unreachable", message: expect.any(String) },
  },
])("a hub that is too old to check a token $name", async ({ signer, trial }) => {
  const leaf = { subject: "CN=hub", usages: ["serverAuth"], hosts: [HUB_SERVER_NAME], lifeMs: 600_000 } as const;
  const { certificate, key } = await (await Issuer.of(signer)).issue(leaf);
  const authority = { caBundle: own.certificate, signature: sign("sha256", Buffer.from(own.certificate), own.key) };
  const server = new Server();
  onTestFinished(() => server.forceShutdown());
  server.addService(
    { getAuthority: EnrolmentServiceService.getAuthority },
    { getAuthority: (_call: unknown, respond: sendUnaryData<GetAuthorityResponse>) => respond(null, authority) },
  );
  const tls = ServerCredentials.createSsl(null, [
    { cert_chain: Buffer.from(certificate), private_key: Buffer.from(key) },
  ]);
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", tls);
  const settings = {
    hub: { host: "127.0.0.1", port },
    caFingerprint: fingerprintOf(own.certificate),
    cluster: "east",
    memberId: "id",
    readToken: async () => "token",
  };

  expect(await tryHub(settings, {}, new AbortController().signal)).toEqual(trial);
});
