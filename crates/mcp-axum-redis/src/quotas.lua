-- A concurrency limit is a hash, from each instance to "COUNT SERIAL EXPIRY".
-- A rate is the time at which its bucket is full again. Times are the server's, in microseconds.
--
-- ARGV starts with the action, the instance and the lifetime of its counts in seconds. Then:
--   report   KEYS: quotas            ARGV: a count and a serial for each
--   admit    KEYS: a rate, [a quota] ARGV: per second (0 for none), burst, cost, [most, count, serial]
-- It gives 0 for success, -1 if all slots are taken, or else the time until the next token.

local instance, lifetime = ARGV[2], tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

---@param entry string
---@return number count, number serial, number expiry
local function parse(entry)
  local count, serial, expiry = string.match(entry, '(%d+) (%d+) (%d+)')
  return tonumber(count), tonumber(serial), tonumber(expiry)
end

---@param key string
---@param count string
---@param serial string
local function report(key, count, serial)
  local known = redis.call('HGET', key, instance)
  if not known or select(2, parse(known)) < tonumber(serial) then
    local entry = string.format('%s %s %.0f', count, serial, now + lifetime * 1e6)
    redis.call('HSET', key, instance, entry)
    redis.call('EXPIRE', key, lifetime)
  end
end

---@param key string
---@return number
local function held_by_others(key)
  local entries, sum = redis.call('HGETALL', key), 0
  for at = 1, #entries, 2 do
    local count, _, expiry = parse(entries[at + 1])
    if expiry <= now then
      redis.call('HDEL', key, entries[at])
    elseif entries[at] ~= instance then
      sum = sum + count
    end
  end
  return sum
end

if ARGV[1] == 'report' then
  for at, key in ipairs(KEYS) do
    report(key, ARGV[2 + 2 * at], ARGV[3 + 2 * at])
  end
  return 0
end

if KEYS[2] and held_by_others(KEYS[2]) + ARGV[8] > tonumber(ARGV[7]) then
  return -1
end
if ARGV[4] ~= '0' then
  local interval = 1e6 / ARGV[4]
  local full_at = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0))
  local wait = full_at - (ARGV[5] - 1) * interval - now
  if wait > 0 then
    return math.ceil(wait)
  end
  full_at = full_at + ARGV[6] * interval
  local lasts = string.format('%.0f', (full_at - now) / 1000 + 1)
  redis.call('SET', KEYS[1], string.format('%.2f', full_at), 'PX', lasts)
end
if KEYS[2] then
  report(KEYS[2], ARGV[8], ARGV[9])
end
return 0
