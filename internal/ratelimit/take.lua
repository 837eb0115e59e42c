-- Takes one token from every bucket, or from none. KEYS[1] is the caller's lockout, and each further
-- key a bucket that holds the time at which it is full again. ARGV holds, for each bucket, the
-- microseconds that one token and all its tokens stand for.
-- Gives 1 if the tokens were taken, the lockout's milliseconds, and each bucket's microseconds until full.
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]
local answer = { 1, math.max(0, redis.call('PTTL', KEYS[1])) }
if answer[2] > 0 then
    answer[1] = 0
end

for i = 2, #KEYS do
    local token, all = tonumber(ARGV[2 * i - 3]), tonumber(ARGV[2 * i - 2])
    answer[i + 1] = math.max(0, (tonumber(redis.call('GET', KEYS[i])) or 0) - now)
    if answer[i + 1] + token > all then
        answer[1] = 0
    end
end

if answer[1] == 1 then
    for i = 2, #KEYS do
        answer[i + 1] = answer[i + 1] + tonumber(ARGV[2 * i - 3])
        redis.call('SET', KEYS[i], string.format('%.0f', now + answer[i + 1]), 'PX', math.ceil(answer[i + 1] / 1000))
    end
end
return answer
