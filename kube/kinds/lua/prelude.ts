/**
 * Runs once, and leaves the globals that every script starts with: those of Lua 5.1 that Karmada allows. Of its
 * arguments, `host` calls a function of `library.ts`, and `framed` is described in `sandbox.ts`.
 */
export const PRELUDE: string = `
local host, framed = ...
local error, type, rawnext, sort, floor = error, type, next, table.sort, math.floor
local pack, unpack, format, gmatch, date = table.pack, table.unpack, string.format, string.gmatch, os.date

local function hosted(name)
  return framed(function(...)
    local ok, value = host(name, ...)
    if not ok then error(name .. ": " .. value, 0) end
    return value
  end)
end

for name in gmatch([[collectgarbage dofile getfenv getmetatable load loadfile loadstring module newproxy
    rawequal rawget rawlen rawset setfenv setmetatable warn]], "%a+") do
  _G[name] = framed(function() error(name .. " is not available to scripts", 0) end)
end
string.dump = nil
function print() end

-- Lua's own order of keys differs from one process to the next, and an answer must not.
local function before(a, b)
  local kind, other = type(a), type(b)
  if kind ~= other then return kind < other end
  if kind == "string" or kind == "number" then return a < b end
  return format("%s", a) < format("%s", b)
end
function next(t, after)
  local least
  for key in rawnext, t do
    if (after == nil or before(after, key)) and (least == nil or before(key, least)) then least = key end
  end
  if least == nil then return nil end
  return least, t[least]
end
function pairs(t)
  if type(t) ~= "table" then error("bad argument #1 to 'pairs' (table expected, got " .. type(t) .. ")", 0) end
  local keys, count, kind, mixed = {}, 0, nil, false
  for key in rawnext, t do
    count = count + 1
    keys[count] = key
    kind = kind or type(key)
    mixed = mixed or kind ~= type(key)
  end
  if mixed or (kind ~= "string" and kind ~= "number") then sort(keys, before) else sort(keys) end
  local at = 0
  return function()
    while at < count do
      at = at + 1
      local key = keys[at]
      if t[key] ~= nil then return key, t[key] end
    end
  end, t, nil
end

-- What Lua 5.1 has and 5.4 does not.
_G.unpack = unpack
string.gfind = gmatch
math.mod = math.fmod
function math.pow(x, y) return x ^ y end
function math.log10(x) return math.log(x, 10) end
function math.ldexp(x, exponent) return x * 2.0 ^ exponent end
math.atan2 = math.atan
function table.getn(t) return #t end
function table.maxn(t)
  local most = 0
  for key in rawnext, t do
    if type(key) == "number" and key > most then most = key end
  end
  return most
end
-- Lua 5.1 cuts off the fraction of a number that is formatted as an integer, where 5.4 fails.
function string.format(text, ...)
  local args, at = pack(...), 0
  for verb in gmatch(text, "%%[-+ #%d.]*(.)") do
    if verb ~= "%" then at = at + 1 end
    local value = args[at]
    if type(value) == "number" and verb:find("[cdioxX]") then args[at] = value < 0 and -floor(-value) or floor(value) end
  end
  return format(text, unpack(args, 1, args.n))
end
string.format = framed(string.format)
math.randomseed(0)

local time = hosted("os.time")
os = {
  time = time,
  date = function(layout, at) return date("!" .. (layout or "%c"):gsub("^!", ""), floor(at or time())) end,
}

local kube = {}
for name in gmatch("resourceAdd accuratePodRequirements getPodDependencies getResourceQuantity", "%a+") do
  kube[name] = hosted("kube." .. name)
end
local modules = { kube = kube, math = math, os = os, string = string, table = table }
function require(name)
  return modules[name] or error("module '" .. format("%s", name) .. "' not found", 0)
end
`;
