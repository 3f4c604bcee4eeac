package webhook

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

func TestSignature(t *testing.T) {
	t.Parallel()
	// printf '1700000000.{}' | openssl dgst -sha256 -hmac secret
	const want = "sha256=b8569b78799ff9e3cbff0fc2d63a33a2b57f3282abd07c37ae5e8e7d79a5f163"
	if got := sign("secret", "1700000000", []byte("{}")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDeliverRetriesASignedAndEscapedMessage(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("X-Turnout-Signature") != sign("secret", r.Header.Get("X-Turnout-Timestamp"), body) {
			t.Error("the signature is not that of the body")
		}
		if text := gjson.GetBytes(body, "text").Str; text != "chat: Rolled back.\n&lt;!channel&gt; &amp; all" {
			t.Errorf("the text is %q", text)
		}
		if reason := gjson.GetBytes(body, "reason").Str; reason != "<!channel> & all" {
			t.Errorf("the reason is %q", reason)
		}
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	err := Deliver(t.Context(), receiver.URL, "secret", &Message{Split: "chat", Message: "Rolled back.", Reason: "<!channel> & all"})
	if err != nil || calls.Load() != 2 {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
}

func TestDeliverGivesUpOnARefusalOrRedirect(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusNotFound, http.StatusFound} {
		var calls atomic.Int32
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		}))
		if err := Deliver(t.Context(), receiver.URL, "", &Message{}); err == nil || calls.Load() != 1 {
			t.Errorf("%d gave %v after %d calls", status, err, calls.Load())
		}
		receiver.Close()
	}
}

func TestErrorsHideTheURL(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer receiver.Close()
	for _, address := range []string{receiver.URL + "/hush", receiver.URL + "/hush%zz"} {
		if _, _, err := post(context.Background(), address, "", nil); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("the error is %v", err)
		}
	}
}
