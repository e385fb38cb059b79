import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf } from "../bootstrap/child.mjs";
import { ROOT } from "../checkout.mjs";
import { withScratchDir } from "../files.ts";

/** The options of buf.gen.yaml that shape a message. Without codecs and services, the types import no library. */
const TYPES_ONLY = [
  "importSuffix=.ts",
  "enumsAsLiterals=true",
  "oneof=unions-value",
  "forceLong=bigint",
  "outputEncodeMethods=false",
  "outputJsonMethods=false",
  "outputPartialMethods=false",
  "outputServices=none",
];
const PROTOS = ["status", "inspect", "removal", "scheduling", "agent"].flatMap((name) => [
  "--path",
  `proto/towline/v1/${name}.proto`,
]);
/** The files that declare what the client exports. */
const SOURCES = ["client/index.ts", "client/look.ts", "client/types.ts", "kube/meta/json.ts", "kube/meta/objects.ts"];
const EMIT = ["--ignoreConfig", "--noCheck", "--declaration", "--emitDeclarationOnly", "--module", "esnext"];

/** Writes the client's declarations, with `client/index.d.ts` as their entry. They need no other package. */
export async function writeClientTypes(outDir: string): Promise<void> {
  const tool = (name: string): string => join(ROOT, "node_modules/.bin", name);
  await withScratchDir(async (dir) => {
    const plugins = [{ local: tool("protoc-gen-ts_proto"), out: "proto", opt: TYPES_ONLY }];
    const template = join(dir, "template.json");
    writeFileSync(template, JSON.stringify({ version: "v2", plugins }));
    await outputOf(tool("buf"), ["generate", "--template", template, "--output", dir, ...PROTOS], { cwd: ROOT });
    for (const file of SOURCES) cpSync(join(ROOT, file), join(dir, file));
    await outputOf(tool("tsc"), [...EMIT, "--rootDir", ".", "--outDir", outDir, "client/index.ts"], { cwd: dir });
    // A declaration that names a file which is not among the sources fails here, and not in a user's project.
    const entry = join(outDir, "client/index.d.ts");
    await outputOf(tool("tsc"), ["--ignoreConfig", "--noEmit", "--strict", "--module", "nodenext", entry], {
      cwd: dir,
    });
  });
}
