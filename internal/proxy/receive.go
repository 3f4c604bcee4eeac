package proxy

import (
	"bytes"
	"crypto/sha256"

	"github.com/valyala/fasthttp"
)

// receive checks a request and reads its body.
func (x *exchange) receive(ctx *fasthttp.RequestCtx) error {
	if x.client.shed {
		return errCrowded
	}
	header, uri := &ctx.Request.Header, ctx.URI()
	x.record.Time = ctx.Time()
	x.in.Method, x.in.Host, x.in.Path = header.Method(), header.Host(), uri.Path()
	x.in.Query = uri.QueryString()
	if x.rawPath, x.rawQuery = cutQuery(header.RequestURI()); !bytes.HasPrefix(x.rawPath, slash) {
		x.rawPath = uri.PathOriginal() // the target was a whole URL
	}
	if !bytes.HasPrefix(x.rawPath, slash) || header.IsConnect() || hasDotSegment(x.rawPath) {
		return errTarget
	}
	hasBody, err := x.collectHeaders(header)
	if err != nil || x.isPreflight() {
		return err
	}
	err = x.admit()
	if err == nil && (hasBody || header.IsPost() || header.IsPut() || header.IsPatch()) {
		err = x.readBody(ctx)
	}
	return err
}

var slash = []byte("/")

// cutQuery splits a request target before its "?".
func cutQuery(target []byte) (path, query []byte) {
	if at := bytes.IndexByte(target, '?'); at >= 0 {
		return target[:at], target[at:]
	}
	return target, nil
}

// hasDotSegment finds "." and "..", in any spelling that some server resolves.
// With one, the split that matched and the resource reached could differ.
func hasDotSegment(path []byte) bool {
	if bytes.IndexByte(path, '%') >= 0 {
		path = fasthttp.AppendUnquotedArg(nil, path)
	}
	if bytes.IndexByte(path, '.') < 0 {
		return false
	}
	for segment := range bytes.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := bytes.Cut(segment, []byte(";")); string(name) == "." || string(name) == ".." {
			return true
		}
	}
	return false
}

// admit lets in a client with a key or, where none is asked for, any client
// but a web page in the operator's browser.
func (x *exchange) admit() error {
	t := x.table
	if len(t.ClientKeys) > 0 {
		for _, h := range x.in.Headers {
			if isKeyHeader(h.Name) && t.keys[keyDigest(h.Value)] {
				return nil
			}
		}
		return errKey
	}
	if x.client.from.loopback && !t.hosts.Allow(x.in.Host) {
		return errHost
	}
	origin := x.in.Header("Origin")
	if origin == nil {
		if string(x.in.Header("Sec-Fetch-Site")) == "cross-site" {
			return errOrigin
		}
		return nil
	}
	_, originHost, _ := bytes.Cut(origin, []byte("://"))
	if (bytes.EqualFold(originHost, x.in.Host) && t.hosts.Allow(x.in.Host)) || t.allows(origin) {
		return nil
	}
	return errOrigin
}

func isKeyHeader(name []byte) bool {
	return string(name) == "Authorization" || string(name) == "X-Api-Key" || string(name) == "Api-Key"
}

// keyDigest lets a key be looked up in a time that says nothing about the real ones.
func keyDigest(value []byte) [sha256.Size]byte {
	const bearer = "Bearer "
	if len(value) > len(bearer) && bytes.EqualFold(value[:len(bearer)], []byte(bearer)) {
		value = bytes.TrimSpace(value[len(bearer):])
	}
	return sha256.Sum256(value)
}
