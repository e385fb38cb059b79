import wasmoon from "wasmoon";
import { WASM_FILE } from "./wasm-file.ts";

/** An address in the engine's memory. */
export type Pointer = number;

/**
 * The part of Lua's C API that we call, as wasmoon's WebAssembly build exports it. See the Lua 5.4 manual for each.
 * wasmoon's own conversion of values is not used: it loses empty lists and large integers, and exposes JavaScript objects.
 */
export interface LuaApi {
  readonly HEAPU8: Uint8Array;
  readonly HEAPU32: Uint32Array;
  addFunction(fn: (...args: number[]) => unknown, signature: string): Pointer;
  _realloc(block: Pointer, size: number): Pointer;
  _free(block: Pointer): void;
  _lua_newstate(allocator: Pointer, data: Pointer): Pointer;
  _luaopen_base(state: Pointer): number;
  _luaopen_table(state: Pointer): number;
  _luaopen_string(state: Pointer): number;
  _luaopen_math(state: Pointer): number;
  _luaopen_os(state: Pointer): number;
  _luaL_loadbufferx(state: Pointer, text: Pointer, size: number, name: Pointer, mode: Pointer): number;
  _lua_pcallk(state: Pointer, args: number, results: number, handler: number, context: 0, resume: 0): number;
  _lua_sethook(state: Pointer, hook: Pointer, mask: number, count: number): void;
  _lua_getstack(state: Pointer, level: number, record: Pointer): number;
  _lua_getinfo(state: Pointer, what: Pointer, record: Pointer): number;
  _lua_getglobal(state: Pointer, name: Pointer): number;
  _lua_setglobal(state: Pointer, name: Pointer): void;
  _lua_gettop(state: Pointer): number;
  _lua_settop(state: Pointer, index: number): void;
  _lua_checkstack(state: Pointer, slots: number): number;
  _lua_type(state: Pointer, index: number): number;
  _lua_isinteger(state: Pointer, index: number): number;
  _lua_toboolean(state: Pointer, index: number): number;
  _lua_tointegerx(state: Pointer, index: number, isNumber: 0): bigint;
  _lua_tonumberx(state: Pointer, index: number, isNumber: 0): number;
  _lua_tolstring(state: Pointer, index: number, size: Pointer): Pointer;
  _lua_topointer(state: Pointer, index: number): Pointer;
  _lua_pushnil(state: Pointer): void;
  _lua_pushboolean(state: Pointer, value: number): void;
  _lua_pushinteger(state: Pointer, value: bigint): void;
  _lua_pushnumber(state: Pointer, value: number): void;
  _lua_pushlstring(state: Pointer, text: Pointer, size: number): Pointer;
  _lua_pushcclosure(state: Pointer, fn: Pointer, upvalues: number): void;
  _lua_rotate(state: Pointer, index: number, by: number): void;
  _lua_callk(state: Pointer, args: number, results: number, context: 0, resume: 0): void;
  _lua_pushvalue(state: Pointer, index: number): void;
  _lua_createtable(state: Pointer, items: number, fields: number): void;
  _lua_rawset(state: Pointer, index: number): void;
  _lua_rawseti(state: Pointer, index: number, key: bigint): void;
  _lua_rawsetp(state: Pointer, index: number, key: Pointer): void;
  _lua_next(state: Pointer, index: number): number;
}

export interface Wasm {
  readonly api: LuaApi;
  /** Notes the engine's state up to an address, and returns a function that starts work from there. That must not throw. */
  snapshot(end: Pointer): (work: () => void) => void;
}

export const LuaType = { nil: 0, boolean: 1, number: 3, string: 4, table: 5, function: 6 } as const;
export const REGISTRY_INDEX = -1_001_000;

/**
 * Lua 5.4 writes `10 / 2` as "5.0" and 5.1 as "5", so that `n / 2 .. "Gi"` would differ. No metamethod reaches that
 * conversion. It adds the ".0" when the text holds only characters from this constant, so we empty the constant.
 */
function dropFloatSuffix({ HEAPU8 }: LuaApi): void {
  const at = Buffer.from(HEAPU8.buffer).indexOf("-0123456789\0");
  if (at < 0) throw new Error("this build of Lua does not write numbers as expected");
  HEAPU8[at] = 0;
}

/**
 * An abandoned call leaves the C stack as deep as it then was. The build exports no way to set the stack's top, but
 * `ccall` puts it back after a function that was given a string, so the work is done as such a function.
 */
function keepingStack(module: Pick<wasmoon.LuaWasm["module"], "ccall">, work: () => void): void {
  Object.assign(module, { _towline_work: work });
  module.ccall("towline_work", null, ["string"], ["-"]);
}

export async function loadWasm(): Promise<Wasm> {
  const { module } = await wasmoon.LuaWasm.initialize(WASM_FILE);
  const api = module as unknown as LuaApi;
  dropFloatSuffix(api);
  return {
    api,
    snapshot(end) {
      const memory = api.HEAPU8.slice(0, end);
      return (work) => {
        api.HEAPU8.set(memory);
        keepingStack(module, work);
      };
    },
  };
}
