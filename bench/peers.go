package main

import (
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strings"
	"text/template"
)

//go:embed peers
var peerFiles embed.FS

// setup is what a proxy is started for.
type setup struct {
	backends [2]string
	cores    string
	// certificate is a PEM file with its key, when the proxy is to serve TLS.
	certificate string
}

func baseURL(addr string, secure bool) string {
	if secure {
		return "https://" + addr
	}
	return "http://" + addr
}

// peer is a proxy to measure.
type peer struct {
	// name is what --peers takes.
	name string
	// needs are the programs that must be on PATH.
	needs []string
	start func(*bench, setup) (*proxy, error)
	// newEntities sends this peer each request from a new entity.
	newEntities bool
}

// proxy is a running peer.
type proxy struct {
	addr string
	// processes are charged to the proxy: itself and its Redis.
	processes []*process
	// gateway is set for the gateway, whose records are checked against the requests sent.
	gateway             *gateway
	answered, abandoned int64
}

var (
	// direct is the backend with no proxy.
	direct = peer{name: "direct", start: func(_ *bench, s setup) (*proxy, error) { return &proxy{addr: s.backends[0]}, nil }}

	nginx    = configured("nginx", false, "nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
	nginxLua = configured("nginx-lua-redis", true, "nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
	haproxy  = configured("haproxy", false, "haproxy", "-db", "-f", "haproxy.cfg")
	traefik  = configured("traefik", false, "traefik", "--configFile", "traefik.yaml")
	caddy    = configured("caddy", false, "caddy", "run", "--config", "Caddyfile")
)

// peerSettings fill in the files of the peers folder.
type peerSettings struct {
	Addr, Certificate, User string
	Backends                [2]string
	Cores                   int
	Redis                   bool
	RedisPort, NginxModules string
}

// configured is a peer that runs a command in a folder of the filled-in files.
func configured(name string, withRedis bool, command ...string) peer {
	needs := []string{command[0]}
	if withRedis {
		needs = append(needs, "redis-server")
	}
	return peer{name: name, needs: needs, start: func(b *bench, s setup) (*proxy, error) {
		me, err := user.Current()
		if err != nil {
			return nil, err
		}
		p := &proxy{addr: freeAddr()}
		settings := peerSettings{
			Addr: p.addr, Certificate: s.certificate, User: me.Username, Backends: s.backends,
			Cores: strings.Count(s.cores, ",") + 1, Redis: withRedis,
		}
		if withRedis {
			redis, addr, err := b.startRedis(s.cores)
			if err != nil {
				return nil, err
			}
			_, settings.RedisPort, _ = net.SplitHostPort(addr)
			settings.NginxModules, p.processes = b.nginxModules(), []*process{redis}
		}
		cmd := b.pinned(s.cores, command...)
		if cmd.Dir, err = b.peerFolder(settings); err != nil {
			return nil, err
		}
		cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+cmd.Dir, "XDG_CONFIG_HOME="+cmd.Dir)
		server, err := b.serve(cmd, p.addr)
		p.processes = append(p.processes, server)
		if err == nil {
			err = server.await(func() error { return b.probe(baseURL(p.addr, s.certificate != "")) })
		}
		return p, err
	}}
}

// probe succeeds once a proxy passes a request on. Traefik listens before it has read its routes.
func (b *bench) probe(url string) error {
	request, err := http.NewRequestWithContext(b.ctx, http.MethodPost, url+chatPath, strings.NewReader("{}"))
	if err != nil {
		return err
	}
	request.Header.Set("X-Entity-Id", "probe")
	ownCertificate := &tls.Config{InsecureSkipVerify: true}
	response, err := (&http.Transport{TLSClientConfig: ownCertificate, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func (b *bench) peerFolder(settings peerSettings) (string, error) {
	files := map[string]string{}
	for _, file := range template.Must(template.ParseFS(peerFiles, "peers/*")).Templates() {
		var text strings.Builder
		if err := file.Execute(&text, settings); err != nil {
			return "", fmt.Errorf("fill in %s: %w", file.Name(), err)
		}
		files[file.Name()] = text.String()
	}
	return b.folder(files)
}

func (b *bench) nginxModules() string {
	build, _ := exec.CommandContext(b.ctx, "nginx", "-V").CombinedOutput() // starting it will say what is wrong
	if match := regexp.MustCompile(`--modules-path=(\S+)`).FindSubmatch(build); match != nil {
		return string(match[1])
	}
	return "modules"
}

// peerVersions names the peers that are installed.
func (b *bench) peerVersions() string {
	var found []string
	for _, command := range [][]string{{"nginx", "-v"}, {"haproxy", "-v"}, {"traefik", "version"}, {"caddy", "version"}, {"redis-server", "-v"}} {
		if out, err := exec.CommandContext(b.ctx, command[0], command[1]).CombinedOutput(); err == nil {
			found = append(found, command[0]+" "+string(regexp.MustCompile(`\d+\.\d+\.\d+`).Find(out)))
		}
	}
	return strings.Join(found, ", ")
}
