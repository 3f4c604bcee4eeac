package main

import (
	"strings"
	"time"
)

func init() {
	for name, rows := range map[string][]row{"headline": headlineRows(), "shapes": shapeRows()} {
		names := make([]string, len(rows))
		for i, r := range rows {
			names[i] = r.name
		}
		register(name, "the gateway against its peers; rows: "+strings.Join(names, ", "), func(b *bench) error {
			b.printVersions()
			return b.runRows(rows)
		})
	}
}

func headlineRows() []row {
	all := []peer{plainGateway, redisGateway, nginx, nginxLua, haproxy, traefik, caddy, direct}
	return []row{
		{name: "rate", title: "1 KB POST, 10,000 entities, 64 connections", peers: all, duration: 2 * time.Second},
		{name: "latency", title: "Added latency at 10,000 requests/s", peers: all, method: atFixedRate, duration: 2 * time.Second},
		{
			name: "streams", title: "3,000 streams, an event every 100 ms", method: whileStreaming, duration: 2 * time.Second,
			peers: []peer{plainGateway, nginx, haproxy, traefik, caddy},
		},
	}
}

func shapeRows() []row {
	proxies := []peer{plainGateway, nginx, haproxy, traefik, caddy}
	sized := func(name, title string, size, connections int) row {
		return row{
			name: name, title: title + " each way", peers: proxies,
			load: load{body: chatBody(size), connections: connections}, backend: backendOptions{answerBytes: size},
		}
	}
	thousandSplits := gatewayPeer("1000-splits", gatewayVariation{otherSplits: 999})
	return []row{
		sized("200B", "200 B", 200, 64),
		sized("100KB", "100 KB", 100e3, 64),
		sized("10MB", "10 MB", 10e6, 4),
		{name: "1-connection", title: "1 connection", peers: proxies, load: load{connections: 1}},
		{
			name: "5000-connections", title: "5,000 connections, opening them included", peers: proxies,
			load: load{connections: 5000}, duration: 5 * time.Second, once: true,
		},
		{name: "new-connections", title: "A new connection per request", peers: proxies, load: load{header: "Connection: close"}},
		{name: "tls", title: "TLS from the client", peers: proxies, tls: true},
		{
			name: "slow-50ms", title: "A backend that takes 50 ms, 500 connections", peers: proxies,
			load: load{connections: 500}, backend: backendOptions{delay: 50 * time.Millisecond},
		},
		{
			name: "slow-2s", title: "A backend that takes 2 s, 3,000 connections", peers: proxies,
			load: load{connections: 3000}, backend: backendOptions{delay: 2 * time.Second}, duration: 5 * time.Second, once: true,
		},
		{
			name: "new-entities", title: "Every request from a new entity", load: load{newEntities: true},
			peers: []peer{plainGateway, redisGateway, nginx, nginxLua},
		},
		{name: "two-cores", title: "Two cores, one shared with the load and the backend", peers: proxies, cores: bothCores},
		{name: "strategies", title: "Each strategy, against weighted", peers: append([]peer{plainGateway}, strategyPeers()...)},
		{name: "scale", title: "Many splits and many variants", peers: []peer{
			plainGateway, thousandSplits, gatewayPeer("50-variants", gatewayVariation{strategy: manyVariants(50)}),
		}},
		{name: "tracing", title: "Tracing 1% of requests", duration: 2 * time.Second, peers: []peer{
			plainGateway, gatewayPeer("traced", gatewayVariation{traced: 0.01}),
		}},
		{
			name: "idle", title: "Idle, after traffic", method: whileIdle, duration: 3 * time.Second, once: true,
			peers: []peer{plainGateway, redisGateway, thousandSplits},
		},
	}
}
