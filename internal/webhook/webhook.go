// Package webhook announces decisions as signed JSON that Slack accepts.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	attempts       = 8
	firstWait      = 500 * time.Millisecond
	longestWait    = time.Minute
	attemptTimeout = 10 * time.Second
)

// Message is one announcement. Its ID is the same on every attempt.
type Message struct {
	ID      string          `json:"id"`
	Time    time.Time       `json:"time"`
	Kind    string          `json:"kind"`
	Split   string          `json:"split,omitempty"`
	Actor   string          `json:"actor"`
	Message string          `json:"message"`
	Reason  string          `json:"reason,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
}

// slackEscaper keeps users' text from becoming a mention or a link.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (m *Message) body() ([]byte, error) {
	text := m.Message
	if m.Split != "" {
		text = m.Split + ": " + text
	}
	if m.Reason != "" {
		text += "\n" + m.Reason
	}
	return json.Marshal(struct {
		Text     string `json:"text"`
		Markdown bool   `json:"mrkdwn"`
		*Message
	}{Text: slackEscaper.Replace(text), Message: m})
}

// A redirect would turn the POST into a GET, or take it to another host.
var client = &http.Client{
	Timeout:       attemptTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Deliver posts m to address, and tries again with growing waits for about a
// minute. Its error never holds the address, which is often a secret.
func Deliver(ctx context.Context, address, secret string, m *Message) error {
	body, err := m.body()
	if err != nil {
		return fmt.Errorf("encode the message: %w", err)
	}
	for attempt, wait := 1, firstWait; ; attempt, wait = attempt+1, 2*wait {
		status, retryAfter, err := post(ctx, address, secret, body)
		if err == nil && status/100 == 2 {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("the receiver answered %d", status)
		}
		if attempt == attempts || !mayPass(status) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(wait, retryAfter), longestWait)):
		}
	}
}

// mayPass reports whether a later attempt could succeed. Status 0 is no answer.
func mayPass(status int) bool {
	return status == 0 || status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func post(ctx context.Context, address, secret string, body []byte) (status int, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return http.StatusBadRequest, 0, errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	if secret != "" {
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		request.Header.Set("X-Turnout-Timestamp", timestamp)
		request.Header.Set("X-Turnout-Signature", sign(secret, timestamp, body))
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return 0, 0, errors.New("the receiver did not answer in time")
	}
	if err != nil {
		return 0, 0, errors.New("no connection to the receiver")
	}
	_ = response.Body.Close()
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return response.StatusCode, time.Duration(seconds) * time.Second, nil
}

// sign covers the time too, so that a receiver can refuse a replay.
func sign(secret, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}
