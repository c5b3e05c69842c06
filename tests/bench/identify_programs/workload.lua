-- Takes the interpreter through its parser, libraries, metamethods, errors and collector.
local words = {}
for i = 1, 12 do
  local source = string.format([[
    local function f(a, b, ...)
      local t = {a, b, k%d = {x = a * %d, y = "s" .. b}, ...}
      for i, v in ipairs(t) do if v == i then return function() return t[i] end end end
      while a > 0 do a = a - 1; t[#t + 1] = {a} end
      return t
    end
    return f(%d, 2, "x")]], i, i, i % 4)
  local chunk = assert(load(source))
  if i % 4 == 0 then chunk = assert(load(string.dump(chunk))) end
  chunk()
  words[#words + 1] = source:gsub("%a+", function(word) return word:upper() .. i end):sub(i, 60 + i)
end
table.sort(words, function(a, b) return a:reverse() < b:reverse() end)

local vector = {}
vector.__index = function(_, key) return {name = key .. "?"} end
vector.__add = function(a, b) return setmetatable({a[1] + b[1]}, vector) end
vector.__concat = function(a, b) return tostring(a) .. tostring(b) end
vector.__tostring = function(a) return ("<%5.1f>"):format(a[1]) end
vector.__gc = function(a) words[#words + 1] = tostring(a) end
local sum = setmetatable({0}, vector)
for i = 1, 30 do
  sum = sum + setmetatable({i}, vector)
  words[#words + 1] = (sum .. sum) .. sum["field" .. i].name
end

local numbers = coroutine.wrap(function()
  for i = 1, 20 do coroutine.yield(string.pack("i4z", i, utf8.char(200 + i))) end
end)
for i = 1, 20 do
  local ok, trace = xpcall(function() return {string.unpack("i4z", numbers())} + i end, debug.traceback)
  for line in trace:gmatch("[^\n]+") do words[line] = ok end
end
collectgarbage()
return #table.concat(words, ",")
