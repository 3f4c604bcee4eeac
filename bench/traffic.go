package main

import "time"

func init() {
	register("headline", "against other proxies", func(b *bench) error { return b.runGroups(headlineGroups()...) })
	register("shapes", "other shapes of traffic", func(b *bench) error { return b.runGroups(shapeGroups()...) })
}

const whatPeersDo = "The gateway keeps each entity on its variant, records every request, and reads and prices its tokens; " +
	"its records are checked against the answers. nginx hashes the entity and writes an access log, and with Lua keeps " +
	"the assignment in Redis. HAProxy and Caddy hash it, and Traefik's fast proxy splits by weight; these three log nothing."

var proxies = []peer{plainGateway, nginx, haproxy, traefik, caddy}

func headlineGroups() []group {
	all := []peer{plainGateway, nginx, traefik, redisGateway, nginxLua, haproxy, caddy, direct}
	return []group{
		{"1 KB POST, 10,000 entities, 64 connections (`rate`)", whatPeersDo, againstPeers, []row{{name: "rate", peers: all, thrice: true}}},
		{"Added latency at 10,000 requests/s (`latency`)", "", atFixedRate, []row{{name: "latency", peers: all, thrice: true}}},
		{"3,000 streams, an event every 100 ms (`streams`)", "", whileStreaming, []row{{name: "streams", peers: proxies, duration: 3 * time.Second}}},
	}
}

// sdkHeaders are like those of OpenAI's Python client.
const sdkHeaders = "Accept: application/json\r\nAccept-Encoding: gzip, deflate\r\nConnection: keep-alive\r\n" +
	"User-Agent: OpenAI/Python 1.99.0\r\nAuthorization: Bearer not-a-key-0123456789abcdefghijklmnopqrstuv\r\n" +
	"X-Stainless-Lang: python\r\nX-Stainless-Package-Version: 1.99.0\r\nX-Stainless-OS: Linux\r\nX-Stainless-Arch: x64\r\n" +
	"X-Stainless-Runtime: CPython\r\nX-Stainless-Runtime-Version: 3.12.3\r\nx-stainless-retry-count: 0\r\nx-stainless-read-timeout: 600"

func shapeGroups() []group {
	peers := []peer{plainGateway, nginx, traefik, caddy}
	sized := func(name, title string, size, connections int) row {
		return row{
			name: name, title: title, peers: peers,
			load: load{body: chatBody(size), connections: connections}, backend: backendOptions{answerBytes: size},
		}
	}
	const longRound = "Rows without a spread have one round of 5s, opening the connections included."
	return []group{
		{"Size of request and answer", "A proxy that fails any request gets no figures.", againstPeers, []row{
			sized("200B", "200 B", 200, 64), sized("5KB", "5 KB", 5e3, 64), sized("100KB", "100 KB", 100e3, 64),
			sized("10MB", "10 MB, 4 connections", 10e6, 4),
			{name: "sdk-headers", title: "1 KB with an SDK's 13 further headers", peers: peers, load: load{header: sdkHeaders}},
		}},
		{"Connections and cores", longRound, againstPeers, []row{
			{name: "1-connection", title: "1 connection", peers: peers, load: load{connections: 1}},
			{name: "5000-connections", title: "5,000 connections", peers: peers, load: load{connections: 5000}, duration: 5 * time.Second, once: true},
			{name: "new-connections", title: "A new connection per request", peers: peers, load: load{header: "Connection: close"}},
			{name: "tls", title: "TLS from the client", peers: peers, tls: true},
			{name: "two-cores", title: "Two cores, one shared with load and backend", peers: peers, cores: bothCores},
		}},
		{"Slow backends", "The backend sets the rate here, so compare CPU and memory. " + longRound, againstPeers, []row{
			{name: "slow-50ms", title: "50 ms, 500 connections", peers: peers, load: load{connections: 500}, backend: backendOptions{delay: 50 * time.Millisecond}},
			{
				name: "slow-2s", title: "2 s, 3,000 connections", peers: peers,
				load: load{connections: 3000}, backend: backendOptions{delay: 2 * time.Second}, duration: 5 * time.Second, once: true,
			},
		}},
	}
}
