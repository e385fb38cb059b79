import { execFile } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import type { Plugin } from "esbuild";
import { ROOT } from "../checkout.mjs";

const HEALTH_PROTOS = "node_modules/grpc-health-check/proto";
const REFLECTION_PROTOS = "node_modules/@grpc/reflection/build/proto";
const LOADS_PROTOS = /node_modules\/(grpc-health-check|@grpc\/reflection)\//;

/** Each FileDescriptorProto of a buf input, in base64. */
async function descriptorsOf(input: string): Promise<string[]> {
  const args = ["build", input, "--as-file-descriptor-set", "--output", "-"];
  const { stdout } = await promisify(execFile)(join(ROOT, "node_modules/.bin/buf"), args, {
    cwd: ROOT,
    encoding: "buffer",
  });
  // A FileDescriptorSet has one field, which is repeated.
  const reader = new BinaryReader(stdout);
  const files: string[] = [];
  while (reader.pos < reader.len) {
    reader.tag();
    files.push(Buffer.from(reader.bytes()).toString("base64"));
  }
  return files;
}

/** A module with proto-loader's `loadSync`, which has the libraries' .proto files inside it. */
function embeddedLoader(): string {
  const read = (dir: string, pattern: string): string[][] =>
    globSync(pattern, { cwd: join(ROOT, dir) }).map((file) => [file, readFileSync(join(ROOT, dir, file), "utf8")]);
  const sources = [...read(HEALTH_PROTOS, "**/*.proto"), ...read(REFLECTION_PROTOS, "grpc/**/*.proto")];
  return `
    import { fromJSON } from "@grpc/proto-loader";
    import { parse } from "protobufjs";
    const sources = ${JSON.stringify(sources)};
    export function loadSync(path, options) {
      const [, text] = sources.find(([file]) => path.endsWith(file));
      return fromJSON(parse(text, options).root.toJSON(), options);
    }`;
}

/**
 * Lets a bundle serve reflection and health without .proto files beside it. It provides `towline:descriptors`, and
 * gives the two libraries, which would read their own files from disk, a loader that holds them.
 */
export const embedProtos: Plugin = {
  name: "embed-protos",
  setup(build) {
    build.onResolve({ filter: /^towline:descriptors$/ }, () => ({ namespace: "towline", path: "descriptors" }));
    build.onLoad({ namespace: "towline", filter: /^descriptors$/ }, async () => {
      const files = await Promise.all([".", HEALTH_PROTOS].map(descriptorsOf));
      return { contents: JSON.stringify(files.flat()), loader: "json" };
    });
    build.onResolve({ filter: /^@grpc\/proto-loader$/ }, ({ importer }) =>
      LOADS_PROTOS.test(importer) ? { namespace: "towline", path: "loader" } : undefined,
    );
    build.onLoad({ namespace: "towline", filter: /^loader$/ }, () => ({
      contents: embeddedLoader(),
      resolveDir: join(ROOT, "node_modules/@grpc/proto-loader"),
    }));
  },
};
