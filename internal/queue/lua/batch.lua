-- Runs a script's body for each call of a batch, then writes what has changed.
-- Reply: msgpack of a queue.batchReply.
local addresses = require("addresses")
local configure = require("configure")
local draw = require("draw")
local histograms = require("histograms")
local kept = require("kept")
local line = require("line")
local phase = require("phase")
local room = require("room")
local sets = require("sets")
local subjects = require("subjects")
local summary = require("summary")
local tickets = require("tickets")

---@type fun(answer: fun(call: table, code: string): table, prefetch?: fun(calls: table[])): string
return function(answer, prefetch)
  configure()
  phase.update()
  local calls, codes, replies = cmsgpack.unpack(ARGV[5]), {}, {}
  for i = 1, #calls do
    codes[i] = tickets.code(calls[i].id or "")
  end
  if codes[1] ~= "" then
    tickets.prefetch(codes)
  end
  if prefetch then
    prefetch(calls)
  end
  for i = 1, #calls do
    replies[i] = answer(calls[i], codes[i])
  end
  if kept.excess() > 0 then
    room.wake(room.now)
  end
  addresses.flush()
  draw.flush()
  histograms.flush()
  line.flush()
  subjects.flush()
  sets.flush()
  tickets.flush()
  local changes = room.flush()
  return cmsgpack.pack({
    now = room.now, ahead = room.ahead, replies = replies, discards = room.discards, changes = changes,
    summary = room.wants_summary and summary() or nil,
  })
end
