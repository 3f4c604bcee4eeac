package proxy

import (
	"slices"
	"strings"

	"github.com/valyala/fasthttp"
)

// allows reports whether an Origin header names one of AllowedOrigins.
func (t *table) allows(origin []byte) bool {
	return len(origin) > 0 && slices.ContainsFunc(t.AllowedOrigins, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(allowed, string(origin))
	})
}

// isPreflight reports whether a browser asks for an allowed page if it may call.
// The question carries no key, entity or body, so no split could take it.
func (x *exchange) isPreflight() bool {
	return string(x.in.Method) == fasthttp.MethodOptions && x.in.Header("Access-Control-Request-Method") != nil &&
		x.table.allows(x.in.Header("Origin"))
}

func (x *exchange) answerPreflight(ctx *fasthttp.RequestCtx) {
	header := &ctx.Response.Header
	header.SetStatusCode(fasthttp.StatusNoContent)
	header.SetBytesV("Access-Control-Allow-Methods", x.in.Header("Access-Control-Request-Method"))
	header.SetBytesV("Access-Control-Allow-Headers", x.in.Header("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "600")
	x.release()
}

// showToPage lets an allowed page read the answer, its prediction id included.
func (t *table) showToPage(ctx *fasthttp.RequestCtx) {
	if len(t.AllowedOrigins) == 0 {
		return
	}
	header := &ctx.Response.Header
	header.Add("Vary", "Origin")
	if origin := ctx.Request.Header.Peek("Origin"); t.allows(origin) {
		header.Del("Access-Control-Allow-Origin") // browsers refuse two
		header.SetBytesV("Access-Control-Allow-Origin", origin)
		header.Add("Access-Control-Expose-Headers", "*")
	}
}
