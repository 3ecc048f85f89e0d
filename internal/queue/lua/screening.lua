-- Which visitors' places are set aside: those of a blocked address, and those with a challenge to answer.
local addresses = require("addresses")
local moves = require("moves")
local room = require("room")
local tickets = require("tickets")

local screening = {}
local settings, state = room.settings, room.state

local PIECE = 500

--- Whether a newcomer has to answer the room's challenge.
---@type fun(t: Ticket): boolean
function screening.asks(t)
  if not t.address then
    return false
  end
  return settings.challenge == "always" or not t.subject and addresses.places(t.address) >= settings.places_per_address
end

--- Brings a ticket into line with the settings. Returns whether that changed it.
---@type fun(t: Ticket): boolean
function screening.review(t)
  if t.job or not (settings.blocked and t.address or t.uncounted) or t.state ~= "waiting" and t.state ~= "admitted" then
    return false
  end
  local blocked, unproven = addresses.is_blocked(t.address) or nil, settings.challenge and t.unproven
  if blocked == t.blocked and unproven == t.unproven then
    return false
  elseif t.claimed or t.fleeting then
    moves.finish(t, "expired", "blocked")
  else
    t.blocked, t.unproven = blocked, unproven
    moves.reseat(t)
  end
  return true
end

--- Reviews a piece of all tickets, after the settings have changed. Returns when it next has something to do.
---@type fun(): number
function screening.sweep()
  if state.sweep then
    local cursor, codes = tickets.scan(state.sweep, PIECE)
    for _, code in ipairs(codes) do
      local t = tickets.load(code)
      if t then
        screening.review(t)
      end
    end
    state.sweep = cursor ~= "0" and cursor or nil
  end
  return state.sweep and room.now or math.huge
end

return screening
