-- Reads and writes tickets, with one command each way for a whole batch.
local room = require("room")

local tickets = {}
local key = room.keys.tickets
local sub = string.sub
local raw, loaded, changed = {}, {}, {}

-- A record is the fields that every ticket has, without their names, and then any others as msgpack.
local HEAD = ">c16sdddd"

---@type fun(id: string): string
function tickets.code(id)
  return sub(id, 1, 6)
end

--- Makes a ticket of the fields that all have, and perhaps more.
--- Lua rehashes a table whenever it is full, and even a field that is set to nil takes space. So the constructor
--- sizes it once: for 8 fields or, with these nils, for 32.
---@type fun(id: string, code: string, state: string|false, score: number, joined: number, due: number, promised: number,
---  more?: table): Ticket
function tickets.new(id, code, state, score, joined, due, promised, more)
  if not more then
    return { id = id, code = code, state = state, score = score, joined = joined, due = due, promised = promised }
  end
  local t = {
    id = id, code = code, state = state, score = score, joined = joined, due = due, promised = promised,
    job = nil, task = nil, bytes = nil, target = nil, turn = nil, nonce = nil, send_at = nil, away = nil, rest = nil, best = nil,
  }
  for field, value in pairs(more) do
    t[field] = value
  end
  return t
end

---@type fun(codes: string[])
function tickets.prefetch(codes)
  if #codes > 0 then
    local records = redis.call("HMGET", key, unpack(codes))
    for i = 1, #records do
      raw[codes[i]] = records[i]
    end
  end
end

--- Fetches about `count` tickets from a cursor on. Returns the next cursor, and their codes.
---@type fun(cursor: string, count: number): string, string[]
function tickets.scan(cursor, count)
  local page, codes = redis.call("HSCAN", key, cursor, "COUNT", count), {}
  for i = 1, #page[2], 2 do
    codes[#codes + 1], raw[page[2][i]] = page[2][i], page[2][i + 1]
  end
  return page[1], codes
end

---@type fun(code: string): Ticket?
function tickets.load(code)
  if loaded[code] == nil then
    local record = raw[code]
    if record == nil then
      record = redis.call("HGET", key, code)
    end
    if not record then
      return nil
    end
    local id, state, score, joined, due, promised, rest = struct.unpack(HEAD, record)
    local more = rest <= #record and cmsgpack.unpack(sub(record, rest))
    loaded[code] = tickets.new(id, code, state, score, joined, due, promised, more)
  end
  return loaded[code] or nil
end

--- The ticket with exactly this id. A code alone is no credential, and an archived ticket is the operator's alone.
---@type fun(id: string): Ticket?
function tickets.find(id)
  local t = tickets.load(tickets.code(id))
  return t and t.id == id and not t.archived and t or nil
end

---@type fun(t: Ticket)
function tickets.save(t)
  loaded[t.code], changed[t.code] = t, true
end

---@type fun(t: Ticket)
function tickets.delete(t)
  loaded[t.code], changed[t.code] = false, true
end

function tickets.flush()
  local writes, count, deletes = {}, 0, {}
  for code in pairs(changed) do
    local t = loaded[code]
    if t then
      local head = struct.pack(HEAD, t.id, t.state, t.score, t.joined, t.due, t.promised)
      t.id, t.code, t.state, t.score, t.joined, t.due, t.promised = nil, nil, nil, nil, nil, nil, nil
      writes[count + 1], writes[count + 2] = code, next(t) and head .. cmsgpack.pack(t) or head
      count = count + 2
    else
      deletes[#deletes + 1] = code
    end
  end
  if count > 0 then
    redis.call("HSET", key, unpack(writes))
  end
  if #deletes > 0 then
    redis.call("HDEL", key, unpack(deletes))
  end
end

return tickets
