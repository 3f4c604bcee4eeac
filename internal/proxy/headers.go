package proxy

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"github.com/turnout-gateway/turnout/internal/routing"
	"github.com/turnout-gateway/turnout/internal/upstream"
)

var (
	splitHeader      = []byte("X-Split")
	variantHeader    = []byte("X-Variant")
	predictionHeader = []byte("X-Prediction-Id")
)

// collectHeaders keeps the request's headers in order, and refuses framing
// that two servers could read differently.
func (x *exchange) collectHeaders(header *fasthttp.RequestHeader) (hasBody bool, err error) {
	for name, value := range header.AllInOrder() {
		switch string(name) {
		case "Transfer-Encoding":
			if !bytes.EqualFold(value, []byte("chunked")) {
				err = errFraming
			}
			fallthrough
		case "Content-Length":
			if hasBody {
				err = errFraming
			}
			hasBody = true
		case "Upgrade":
			x.websocket = bytes.EqualFold(value, []byte("websocket")) && header.ConnectionUpgrade() && header.IsGet()
		default:
			if bytes.IndexByte(name, ' ') >= 0 {
				err = errMalformed
			}
		}
		x.in.Headers = append(x.in.Headers, routing.Header{Name: name, Value: value})
	}
	return hasBody, err
}

// isHopByHop reports whether a header concerns one connection only.
func isHopByHop(name []byte) bool {
	switch string(name) {
	case "Connection", "Keep-Alive", "Te", "Upgrade", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization":
		return true
	}
	return false
}

// listed reports whether a Connection header names a header.
func listed(connection, name []byte) bool {
	for token := range bytes.SplitSeq(connection, []byte(",")) {
		if bytes.EqualFold(bytes.TrimSpace(token), name) {
			return true
		}
	}
	return false
}

// appendHeaders appends what the current target gets of the client's headers.
func (x *exchange) appendHeaders(head []byte) []byte {
	backend := x.target.backend
	// Only a plain answer can be read as it passes, and have its usage chunk hidden.
	identity := backend.Spec.Protocol.IsLLM() || x.rewritten.HideUsage
	traceparent := x.span.Call(x.target.labels)
	var connection []byte
	for _, h := range x.in.Headers {
		if string(h.Name) == "Connection" && !bytes.EqualFold(h.Value, []byte("keep-alive")) {
			connection = append(append(connection, h.Value...), ',')
		}
	}
	for _, h := range x.in.Headers {
		var drop bool
		switch string(h.Name) {
		case "Host", "Content-Length", "Transfer-Encoding", "Trailer", "Expect":
			drop = true
		case "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto":
			drop = x.client != nil
		case "Content-Encoding", "Content-Md5", "Content-Digest", "Digest":
			drop = x.rewritten.Changed
		case "Accept-Encoding":
			drop = identity
		case "Traceparent":
			drop = traceparent != ""
		default:
			drop = isHopByHop(h.Name) || (upstream.IsCredential(h.Name) && x.withholds(h.Value))
		}
		if !drop && !backend.Sets(h.Name) && (connection == nil || !listed(connection, h.Name)) {
			head = upstream.AppendHeader(head, h.Name, h.Value)
		}
	}
	if traceparent != "" {
		head = upstream.AppendHeader(head, "Traceparent", traceparent)
	}
	if x.websocket {
		head = append(head, "Connection: Upgrade\r\nUpgrade: websocket\r\n"...)
	}
	if x.client != nil {
		head = x.appendForwarded(head)
	}
	return head
}

// withholds reports whether a credential of the client's must stay here.
func (x *exchange) withholds(credential []byte) bool {
	if !x.target.trusted || len(x.table.keys) == 0 {
		return !x.target.trusted
	}
	_, own := x.table.keys[keyDigest(credential)]
	return own
}

func (x *exchange) appendForwarded(head []byte) []byte {
	head = append(head, "X-Forwarded-For: "...)
	for _, h := range x.in.Headers {
		if string(h.Name) == "X-Forwarded-For" {
			head = append(append(head, h.Value...), ", "...)
		}
	}
	head = append(append(head, x.client.address...), "\r\n"...)
	head = upstream.AppendHeader(head, "X-Forwarded-Host", x.in.Host)
	if x.client.from.secure != nil {
		return append(head, "X-Forwarded-Proto: https\r\n"...)
	}
	return append(head, "X-Forwarded-Proto: http\r\n"...)
}

// cleanAnswerHeaders removes what concerned only the backend's connection.
func (x *exchange) cleanAnswerHeaders() {
	header := x.call.Header
	header.ResetConnectionClose()
	if !header.IsHTTP11() {
		header.SetProtocol([]byte("HTTP/1.1"))
	}
	// Names are copied out, because deleting moves the headers.
	x.unwanted = x.unwanted[:0]
	for name, value := range header.All() {
		if string(name) == "Connection" && !bytes.EqualFold(value, []byte("keep-alive")) {
			x.unwanted = append(append(x.unwanted, value...), ',')
		}
		if isHopByHop(name) || (x.route != nil && isLabel(name)) {
			x.unwanted = append(append(x.unwanted, name...), ',')
		}
	}
	for name := range bytes.SplitSeq(x.unwanted, []byte(",")) {
		if name = bytes.TrimSpace(name); len(name) > 0 {
			header.DelBytes(name)
		}
	}
	if x.reader.Decodes() {
		header.Del("Content-Encoding")
	}
	if x.record.Status/100 == 3 {
		if location, ok := x.target.backend.Relative(header.Peek("Location")); ok {
			header.Set("Location", location)
		}
	}
}

func isLabel(name []byte) bool {
	return bytes.Equal(name, splitHeader) || bytes.Equal(name, variantHeader) || bytes.Equal(name, predictionHeader)
}

// label tells the client how its request was routed.
func (x *exchange) label(header *fasthttp.ResponseHeader) {
	if x.route == nil || !x.begun {
		return
	}
	header.SetCanonical(splitHeader, []byte(x.route.Spec.Name))
	header.SetCanonical(variantHeader, []byte(x.target.arm.Name))
	if x.counted() {
		header.SetCanonical(predictionHeader, x.id)
	}
}
