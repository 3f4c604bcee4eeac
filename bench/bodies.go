package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
)

// timeLongBodies shows how a rewriting gateway's time and memory grow with a prompt and with a stream.
func timeLongBodies(b *bench) error {
	const method = "One request at a time through a fresh gateway that sets the model and the system prompt."
	prompts := b.newGrid("Long prompts", method)
	for _, size := range []struct {
		name  string
		bytes int
	}{{"100KB", 100e3}, {"1MB", 1e6}, {"10MB", 10e6}} {
		prompts.column("prompt-"+size.name, size.name, func() error {
			return b.timeBody(prompts, chatBody(size.bytes), backendOptions{})
		})
	}
	streams := b.newGrid("Long streams", method+" The gateway asks for the usage and hides it.")
	for _, events := range []int{1e3, 1e4, 1e5} {
		streams.column(fmt.Sprint("stream-", events), figure(float64(events))+" events", func() error {
			return b.timeBody(streams, `{"stream":true,`+chatBody(1000)[1:], backendOptions{events: events})
		})
	}
	return errors.Join(prompts.print(2), streams.print(2))
}

func (b *bench) timeBody(g *grid, body string, backend backendOptions) error {
	const requests = 20
	backends, err := b.startBackend(backend)
	if err != nil {
		return err
	}
	p, err := rewriting.start(b, setup{cores: proxyCore, backends: backends})
	if err != nil {
		return err
	}
	request := []byte(`{"user":"ann",` + body[1:])
	g.measure("Request, ms", func() (float64, error) {
		return timeMedian(requests, func() error {
			answer, err := b.fetch(http.MethodPost, "http://"+p.addr+chatPath, request)
			if events := bytes.Count(answer, []byte(`"delta"`)); err == nil && events != backend.events {
				return fmt.Errorf("%d of %d events arrived", events, backend.events)
			}
			return err
		})
	})
	g.measure("Peak memory, MB", p.gateway.peakMegabytes)
	return b.settle(p, requests, 0)
}
