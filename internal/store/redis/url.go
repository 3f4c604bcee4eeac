package redis

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

var urlOptions = []string{"sentinel_username", "sentinel_password", "ca_file", "cert_file", "key_file"}

// CheckURL reports what is wrong with a URL for Open, without connecting.
func CheckURL(raw string) error {
	_, err := parseURL(raw)
	return err
}

// parseURL reads redis[s][+sentinel|+cluster]://[user:password@]host[:port][,…][/master][/db][?options].
// Its errors quote no part of the URL, since a mistyped one has its password anywhere.
func parseURL(raw string) (*redis.UniversalOptions, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(raw), "://")
	transport, mode, _ := strings.Cut(strings.ToLower(scheme), "+")
	if transport != "redis" && transport != "rediss" || mode != "" && mode != "sentinel" && mode != "cluster" {
		return nil, errors.New("a Redis URL starts with redis://, redis+sentinel:// or redis+cluster:// (rediss for TLS)")
	}
	// net/url takes only one host, so the list is cut out first.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndex(rest[:end], "@") + 1
	u, err := url.Parse("redis://" + rest[:start] + "host" + rest[end:])
	if err != nil || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@") {
		return nil, errors.New("the Redis URL is malformed; percent-encode any / ? # % or space in its password")
	}
	o := baseOptions()
	o.IsClusterMode = mode == "cluster"
	o.Username = u.User.Username()
	o.Password, _ = u.User.Password()
	if o.Addrs, err = parseHosts(rest[start:end], mode); err != nil {
		return nil, err
	}
	if err := readPath(o, u.Path, mode); err != nil {
		return nil, err
	}
	return o, readQuery(o, u.RawQuery, transport == "rediss")
}

func baseOptions() *redis.UniversalOptions {
	return &redis.UniversalOptions{
		// Callers retry, with batches that make it safe.
		MaxRetries:            -1,
		DialerRetries:         1,
		DialerRetryTimeout:    time.Millisecond,
		DialTimeout:           2 * time.Second,
		ContextTimeoutEnabled: true,
		PoolSize:              32,
		// RESP2 has no push messages, which cost a system call for each reply.
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

func parseHosts(list, mode string) ([]string, error) {
	defaultPort := "6379"
	if mode == "sentinel" {
		defaultPort = "26379"
	}
	addrs := strings.Split(list, ",")
	if len(addrs) > 1 && mode == "" {
		return nil, errors.New("a Redis URL with several hosts starts with redis+sentinel:// or redis+cluster://")
	}
	for i, addr := range addrs {
		if !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]") {
			addrs[i] += ":" + defaultPort
		}
		host, port, _ := net.SplitHostPort(addrs[i])
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.Contains(host, " ") {
			return nil, errors.New("the Redis URL needs HOST or HOST:PORT; percent-encode any / ? or # in its password")
		}
	}
	return addrs, nil
}

func readPath(o *redis.UniversalOptions, path, mode string) error {
	db := strings.Trim(path, "/")
	if mode == "sentinel" {
		if o.MasterName, db, _ = strings.Cut(db, "/"); o.MasterName == "" {
			return errors.New("a Sentinel URL names the master, as in redis+sentinel://HOST:26379/mymaster")
		}
	}
	if db == "" {
		return nil
	}
	n, err := strconv.ParseUint(db, 10, 16)
	if err != nil {
		return errors.New("the path of a Redis URL ends in a database number")
	}
	if o.DB = int(n); o.DB != 0 && mode == "cluster" {
		return errors.New("a Redis Cluster has only database 0")
	}
	return nil
}

func readQuery(o *redis.UniversalOptions, raw string, secure bool) error {
	query, err := url.ParseQuery(raw)
	for name := range query {
		if !slices.Contains(urlOptions, name) {
			err = errors.ErrUnsupported
		}
	}
	if err != nil {
		return fmt.Errorf("a Redis URL takes only the options %s, percent-encoded", strings.Join(urlOptions, ", "))
	}
	o.SentinelUsername, o.SentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
	ca, cert, key := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	if secure {
		o.TLSConfig, err = loadTLS(ca, cert, key)
	} else if ca+cert+key != "" {
		err = errors.New("ca_file, cert_file and key_file need a URL that starts with rediss")
	}
	return err
}

func loadTLS(ca, cert, key string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := os.ReadFile(filepath.Clean(ca))
		if err != nil {
			return nil, fmt.Errorf("the Redis URL's ca_file: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the Redis URL's ca_file: %s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("the Redis URL's cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
