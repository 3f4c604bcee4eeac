package redis

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	for url, want := range map[string]string{
		"redis://cache":                             `[cache:6379] db 0 master "" cluster false tls false auth ::`,
		"REDIS://[::1]/2":                           `[[::1]:6379] db 2 master "" cluster false tls false auth ::`,
		"rediss://me:p%2F@ss@cache:7000/":           `[cache:7000] db 0 master "" cluster false tls true auth me:p/@ss:`,
		"redis+cluster://a:1,[::1]:2":               `[a:1 [::1]:2] db 0 master "" cluster true tls false auth ::`,
		"redis+sentinel://:p@a,b:1/main/4":          `[a:26379 b:1] db 4 master "main" cluster false tls false auth :p:`,
		"rediss+sentinel://a/m?sentinel_password=s": `[a:26379] db 0 master "m" cluster false tls true auth ::s`,
	} {
		o, err := parseURL(url)
		if err != nil {
			t.Errorf("%s: %v", url, err)
			continue
		}
		got := fmt.Sprintf("%v db %d master %q cluster %v tls %v auth %s:%s:%s",
			o.Addrs, o.DB, o.MasterName, o.IsClusterMode, o.TLSConfig != nil, o.Username, o.Password, o.SentinelPassword)
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", url, got, want)
		}
	}
}

func TestBadURLsNameTheCauseAndNoPassword(t *testing.T) {
	for url, want := range map[string]string{
		"cache:6379":                         "starts with redis://",
		"http://:secret@cache":               "starts with redis://",
		"redis://":                           "needs HOST",
		"redis://:secret@cache:port":         "needs HOST",
		"redis://me:secret/x@cache":          "percent-encode",
		"redis://me:12/secret@cache":         "percent-encode",
		"redis://me:secret#x@cache":          "percent-encode",
		"redis://me:12?secret@cache":         "percent-encode",
		"redis://me:secret%@cache":           "percent-encode",
		"redis://a,b":                        "several hosts",
		"redis://cache/secret":               "database number",
		"redis+cluster://cache/1":            "only database 0",
		"redis+sentinel://cache":             "names the master",
		"redis://cache?password=secret":      "only the options",
		"redis://cache?ca_file=ca.pem":       "rediss",
		"rediss://cache?ca_file=missing.pem": "no such file",
		"rediss://cache?ca_file=url.go":      "no PEM certificate",
		"rediss://cache?cert_file=url.go":    "key_file",
	} {
		if err := CheckURL(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v, want %q", url, err, want)
		}
	}
}
