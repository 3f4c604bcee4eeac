package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const chatPath = "/v1/chat/completions"

// load is traffic for wrk. The zero value is the headline's: a 1 KB chat
// request from 10,000 entities over 64 connections.
type load struct {
	body        string
	connections int
	// header is further header lines, without the last one's ending.
	header string
	// newEntities makes each request come from an entity never seen before.
	newEntities bool
	// population, if set, draws each request's entity from that many.
	population int
}

// chatBody returns a Chat Completions request of the given size.
func chatBody(size int) string {
	const before, after = `{"model":"gpt-4.1","temperature":0.7,"messages":[{"role":"user","content":"`, `"}]}`
	const words = "Where is my order, and when will it arrive? "
	return before + strings.Repeat(words, size/len(words)+1)[:size-len(before)-len(after)] + after
}

// The requests are made beforehand, up to 20 MB of them, to keep wrk cheap.
const wrkScript = `
local requests, count, n, before, after, population = {}, 0, 0
function init(args)
  local body = io.open(args[1]):read("*a")
  before = "POST ` + chatPath + ` HTTP/1.1\r\nHost: " .. wrk.headers["Host"] ..
    "\r\nContent-Type: application/json\r\nContent-Length: " .. #body .. "\r\n" .. args[2] .. "X-Entity-Id: user-" .. args[3]
  after = "\r\n\r\n" .. body
  population = tonumber(args[4])
  math.randomseed(os.time())
  if args[3] == "" and population == 0 then
    count = math.max(1, math.min(10000, math.floor(2e7 / #body)))
    for i = 1, count do requests[i] = before .. i .. after end
  end
end
function request()
  n = population > 0 and math.random(population) - 1 or n + 1
  if count == 0 then return before .. n .. after end
  return requests[n % count + 1]
end
function done(s)
  local e = s.errors
  io.write(string.format('\n{"requests": %d, "microseconds": %d, "bytes": %d, "errors": %d}',
    s.requests, s.duration, s.bytes, e.connect + e.read + e.write + e.status + e.timeout))
end
`

// driven is the result of a run of wrk.
type driven struct {
	Requests, Microseconds, Bytes, Errors int64
}

func (d driven) perSecond() float64 { return float64(d.Requests) / float64(d.Microseconds) * 1e6 }

func (l load) connectionCount() int { return cmp.Or(l.connections, 64) }

// wrk sends l to a base URL as fast as it answers, for d in whole seconds. Any failed request is an error.
func (b *bench) wrk(url string, l load, d time.Duration) (result driven, err error) {
	dir, err := b.folder(map[string]string{"load.lua": wrkScript, "body": cmp.Or(l.body, chatBody(1000))})
	if err != nil {
		return result, err
	}
	header, entityPrefix := "", ""
	if l.header != "" {
		header = l.header + "\r\n"
	}
	if l.newEntities {
		entityPrefix = filepath.Base(dir) + "-"
	}
	out, err := b.pinned(loadCore, "wrk", "-t1", "-c", strconv.Itoa(l.connectionCount()), "-d", strconv.Itoa(max(1, int(d.Seconds()))),
		"--timeout", "30s", "-s", filepath.Join(dir, "load.lua"), url, "--", filepath.Join(dir, "body"), header, entityPrefix,
		strconv.Itoa(l.population),
	).CombinedOutput()
	if err == nil {
		err = json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], &result)
	}
	switch {
	case err != nil:
		return result, fmt.Errorf("wrk: %w\n%s", err, out)
	case result.Errors > 0 || result.Requests == 0:
		return result, fmt.Errorf("%d errors in %d requests\n%s", result.Errors, result.Requests, out)
	}
	return result, nil
}
