import { isObject, type JsonObject, parseJson } from "../../meta/json.ts";
import { type LuaApi, LuaType, type Pointer, REGISTRY_INDEX } from "./wasm.ts";

/** A script returned something that is no JSON, or not what its operation asks for. */
export class BadValue extends Error {}

const MAX_DEPTH = 200;
/** About twice what an API server stores. A table may hold another many times over, so Lua's memory is no bound. */
const MAX_RESULT_BYTES = 3 * 2 ** 20;
const BYTES_PER_VALUE = 8;
const SCRATCH_BYTES = 4_096;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function isEmpty(value: unknown): boolean {
  return Array.isArray(value) ? value.length === 0 : isObject(value) && Object.keys(value).length === 0;
}

/** Lua has no null, so a list has its nulls back only if it is as long as it was. */
function withNulls(items: unknown[], origin: unknown): unknown[] {
  if (!Array.isArray(origin) || origin.filter((item) => item !== null).length !== items.length) return items;
  let next = 0;
  return origin.map((item) => (item === null ? null : items[next++]));
}

/** The fields that the object came with keep their order, and those that were null stay so. New ones are sorted. */
function inOrder(fields: Map<string, unknown>, origin: unknown): JsonObject {
  const before = isObject(origin) ? origin : {};
  const kept = Object.keys(before).filter((key) => fields.has(key) || before[key] === null);
  const added = [...fields.keys()].filter((key) => !Object.hasOwn(before, key)).sort();
  return Object.fromEntries([...kept, ...added].map((key) => [key, fields.get(key) ?? null]));
}

/**
 * Carries JSON to and from Lua's stack, for one call. A table remembers the value that it was made from, so what a
 * script leaves alone comes back as it was: empty lists and maps, nulls, large integers and the order of keys.
 */
export class Values {
  readonly #api: LuaApi;
  readonly #state: Pointer;
  readonly #scratch: Pointer;
  readonly #origins = new Map<Pointer, unknown>();
  #bytesLeft = MAX_RESULT_BYTES;

  constructor(api: LuaApi, state: Pointer) {
    this.#api = api;
    this.#state = state;
    this.#scratch = api._realloc(0, SCRATCH_BYTES);
  }

  /** Lends a copy of the text in the engine's memory, ended by a zero. */
  withText<T>(text: string, use: (at: Pointer, size: number) => T): T {
    const api = this.#api;
    const isShort = text.length * 3 < SCRATCH_BYTES;
    const room = isShort ? SCRATCH_BYTES : Buffer.byteLength(text) + 1;
    const at = isShort ? this.#scratch : api._realloc(0, room);
    const { written } = encoder.encodeInto(text, api.HEAPU8.subarray(at, at + room));
    api.HEAPU8[at + written] = 0;
    const result = use(at, written);
    if (!isShort) api._free(at);
    return result;
  }

  push(value: unknown, depth = 0): void {
    const [api, state] = [this.#api, this.#state];
    if (depth > MAX_DEPTH) throw new BadValue(`the object is nested deeper than ${MAX_DEPTH} levels`);
    api._lua_checkstack(state, 4);
    if (value === null || value === undefined) api._lua_pushnil(state);
    else if (typeof value === "boolean") api._lua_pushboolean(state, Number(value));
    else if (typeof value === "string") this.withText(value, (at, size) => api._lua_pushlstring(state, at, size));
    else if (Array.isArray(value) || isObject(value)) this.#pushTable(value, depth);
    else if (Number.isSafeInteger(value)) api._lua_pushinteger(state, BigInt(value as number));
    else if (typeof value === "number") api._lua_pushnumber(state, value);
    else {
      const large = BigInt(JSON.stringify(value));
      if (BigInt.asIntN(64, large) === large) api._lua_pushinteger(state, large);
      else api._lua_pushnumber(state, Number(large));
    }
  }

  #pushTable(value: unknown[] | JsonObject, depth: number): void {
    const [api, state] = [this.#api, this.#state];
    if (Array.isArray(value)) {
      api._lua_createtable(state, value.length, 0);
      for (const [index, item] of value.filter((each) => each !== null).entries()) {
        this.push(item, depth + 1);
        api._lua_rawseti(state, -2, BigInt(index + 1));
      }
    } else {
      const fields = Object.entries(value);
      api._lua_createtable(state, 0, fields.length);
      for (const [key, field] of fields) {
        this.push(key);
        this.push(field, depth + 1);
        api._lua_rawset(state, -3);
      }
    }
    // The registry keeps the table from being collected, which would let another take its address.
    const table = api._lua_topointer(state, -1);
    api._lua_pushvalue(state, -1);
    api._lua_rawsetp(state, REGISTRY_INDEX, table);
    this.#origins.set(table, value);
  }

  /**
   * The value at a positive index of the stack. An empty table that the script made could be a list or a map. It is
   * whichever of the `models` has an empty one in the same place. Otherwise it is left out, as in Karmada.
   */
  read(index: number, models: readonly unknown[] = []): unknown {
    this.#bytesLeft = MAX_RESULT_BYTES;
    const value = this.#read(index, models, 0);
    return value === undefined && this.#api._lua_type(this.#state, index) === LuaType.table ? {} : value;
  }

  #spend(bytes: number): void {
    this.#bytesLeft -= bytes;
    if (this.#bytesLeft < 0) throw new BadValue(`the result is larger than ${MAX_RESULT_BYTES / 2 ** 20} MiB`);
  }

  #read(index: number, models: readonly unknown[], depth: number): unknown {
    const [api, state] = [this.#api, this.#state];
    this.#spend(BYTES_PER_VALUE);
    switch (api._lua_type(state, index)) {
      case LuaType.nil:
        return undefined;
      case LuaType.boolean:
        return api._lua_toboolean(state, index) !== 0;
      case LuaType.number: {
        if (api._lua_isinteger(state, index)) {
          const whole = api._lua_tointegerx(state, index, 0);
          return Number.isSafeInteger(Number(whole)) ? Number(whole) : parseJson(String(whole));
        }
        const number = api._lua_tonumberx(state, index, 0);
        if (!Number.isFinite(number)) throw new BadValue(`the result holds ${number}, which is no JSON number`);
        return number;
      }
      case LuaType.string: {
        const at = api._lua_tolstring(state, index, this.#scratch);
        const size = api.HEAPU32[this.#scratch / 4] as number;
        this.#spend(size);
        return decoder.decode(api.HEAPU8.subarray(at, at + size));
      }
      case LuaType.table:
        return this.#readTable(index, models, depth);
      default:
        throw new BadValue("the result holds a function");
    }
  }

  #readTable(index: number, models: readonly unknown[], depth: number): unknown {
    const [api, state] = [this.#api, this.#state];
    if (depth > MAX_DEPTH) throw new BadValue(`the result holds itself, or is nested deeper than ${MAX_DEPTH} levels`);
    const origin = this.#origins.get(api._lua_topointer(state, index));
    const fields = new Map<string, unknown>();
    const items = new Map<number, unknown>();
    api._lua_checkstack(state, 4);
    const keyIndex = api._lua_gettop(state) + 1;
    for (api._lua_pushnil(state); api._lua_next(state, index); api._lua_settop(state, keyIndex)) {
      const key = this.#read(keyIndex, [], depth + 1);
      if (typeof key !== "string" && typeof key !== "number") throw new BadValue("a key must be a string or a number");
      const inner = models.map((model) => (model as JsonObject | undefined)?.[typeof key === "number" ? key - 1 : key]);
      const value = this.#read(keyIndex + 1, inner, depth + 1);
      if (typeof key === "number") items.set(key, value);
      else fields.set(key, value);
    }

    if (items.size > 0) {
      if (fields.size > 0) throw new BadValue("the result holds a table with both names and numbers as keys");
      const list = Array.from({ length: items.size }, (_, at) => at + 1);
      if (!list.every((at) => items.has(at))) throw new BadValue("the result holds a list with gaps");
      return withNulls(
        list.map((at) => items.get(at)).filter((item) => item !== undefined),
        origin,
      );
    }
    const hasFields = fields.size > 0;
    for (const [key, value] of fields) if (value === undefined) fields.delete(key);
    const rest = Array.isArray(origin) && !hasFields ? withNulls([], origin) : inOrder(fields, origin);
    if (hasFields || !isEmpty(rest) || isEmpty(origin)) return rest;
    const model = models.find(isEmpty);
    return model && (Array.isArray(model) ? [] : {});
  }
}
