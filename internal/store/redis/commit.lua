-- KEYS: the meta hash, the writer's last Seq, then the keys of tables and logs.
-- ARGV: format, new epoch, expected epoch, Seq, how long to remember it, then
-- steps of four: what to do, the index of its first key in KEYS, and two operands.
-- Conditions come before changes, because Redis cannot roll a script back.
if tonumber(format) > tonumber(ARGV[1]) then return format end
local last = redis.call('GET', KEYS[2])
if last and ARGV[4] <= last then return 'done' end
if ARGV[3] ~= '' and ARGV[3] ~= epoch then return 'conflict' end

for i = 6, #ARGV, 4 do
	local op, at, key, value = ARGV[i], tonumber(ARGV[i+1]), ARGV[i+2], ARGV[i+3]
	local values, versions, order = KEYS[at], KEYS[at+1], KEYS[at+2]
	if op == 'expect' then
		if (redis.call('HGET', versions, key) or '0') ~= value then return 'conflict' end
	elseif op == 'append' then
		redis.call('XADD', KEYS[at], '0-*', 'v', value)
	elseif op == 'trim' then
		redis.call('XTRIM', KEYS[at], 'MINID', value)
	elseif op == 'delete' then
		redis.call('HDEL', values, key)
		redis.call('HDEL', versions, key)
		redis.call('ZREM', order, key)
	else
		if op == 'extend' then value = (redis.call('HGET', values, key) or '') .. value end
		redis.call('HSET', values, key, value)
		if redis.call('HINCRBY', versions, key, '1') == 1 then redis.call('ZADD', order, '0', key) end
	end
end
redis.call('SET', KEYS[2], ARGV[4], 'PX', ARGV[5])
return 'done'
