import type { Plugin } from "esbuild";

/** Copies the Lua engine's WebAssembly beside the chunk that loads it, since a bundle has no node_modules. */
export const copyLuaEngine: Plugin = {
  name: "copy-lua-engine",
  setup(build) {
    build.initialOptions.loader = { ".wasm": "file" };
    build.initialOptions.assetNames = "chunks/lua-[hash]";
    build.onLoad({ filter: /kube\/kinds\/lua\/wasm-file\.ts$/ }, () => ({
      contents: `
        import { join } from "node:path";
        import file from "wasmoon/dist/glue.wasm";
        export const WASM_FILE = join(import.meta.dirname, file);`,
    }));
  },
};
