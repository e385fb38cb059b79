import { expect, test } from "vitest";
import { ApiError } from "../../kube/meta/errors.ts";
import { createLogger } from "../../kube/telemetry/log.ts";
import { keyFor } from "./format.ts";
import { Packs } from "./packs.ts";

/** Secrets on a server that refuses any which holds the Work "bad". */
function pickyServer() {
  const secrets = new Map();
  const put = (secret) => {
    const data = Object.fromEntries(Object.entries(secret.data).filter(([, value]) => value !== null));
    if (keyFor("bad") in data) throw new ApiError(403, { message: "denied" });
    secrets.set(secret.metadata.name, { ...secret, data });
    return secret;
  };
  return {
    list: async () => [...secrets.values()],
    store: async (_, secret) => put(secret).metadata,
    delete: async (_, { name }) => secrets.delete(name),
    async request({ path, body }) {
      const old = secrets.get(path.split("/").at(-1));
      if (!old) throw new ApiError(404, {});
      return put({ ...old, data: { ...old.data, ...body.data } });
    },
  };
}

test("a Work that the server refuses does not hold back the others in its pack", async () => {
  const server = pickyServer();
  const open = () => Packs.open(server, "home", createLogger("silent"));
  const { packs } = await open();
  const works = ["a", "bad", "b", "c"].map((name) => [
    name,
    { name, uid: "u", hash: "h", specJson: "{}", inventory: [] },
  ]);

  expect([...(await packs.write(new Map(works))).keys()]).toEqual(["bad"]);
  expect((await open()).works.map(({ name }) => name)).toEqual(["a", "b", "c"]);
});
