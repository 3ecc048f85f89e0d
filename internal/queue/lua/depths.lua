-- A histogram of how much work each subject has waiting, from which Go tells how they will share the room's rate.
local room = require("room")

local depths = {}
local state = room.state

---@type fun(work: number, change: number)
local function count(work, change)
  -- Each class is 1.4 times as deep as the last.
  local classes, class = state.depths or {}, string.char(math.floor(math.log(work) * 3))
  local sums = classes[class] or { 0, 0 }
  sums[1], sums[2] = sums[1] + change, sums[2] + change * work
  classes[class] = sums[1] > 0 and sums or nil
  state.depths, room.dirty = next(classes) and classes, true
end

--- Counts a subject as having so much work.
---@type fun(c: Subject, work: number)
function depths.update(c, work)
  if work ~= (c.depth or 0) then
    if c.depth then
      count(c.depth, -1)
    end
    if work > 0 then
      count(work, 1)
    end
    c.depth = work > 0 and work or nil
  end
end

--- Each class's number of subjects and their work, in no order.
---@type fun(): number[][]?
function depths.list()
  local list = {}
  for _, sums in pairs(state.depths or {}) do
    list[#list + 1] = sums
  end
  return list[1] and list
end

return depths
