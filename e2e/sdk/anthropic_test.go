package sdk

import (
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func TestAnthropic(t *testing.T) {
	g := startGateway(t)
	var raw *http.Response
	client := anthropic.NewClient(option.WithBaseURL(g.url), option.WithAPIKey("unused"), option.WithMaxRetries(0), option.WithResponseInto(&raw))
	request := anthropic.MessageNewParams{
		Model: "replaced", MaxTokens: 12, System: []anthropic.TextBlockParam{{Text: "Replaced."}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hello"))},
	}
	counted := func(u anthropic.Usage) tokens {
		return tokens{u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens, u.OutputTokens}
	}
	t.Run("messages", func(t *testing.T) {
		answer, err := client.Messages.New(t.Context(), request)
		must(t, err)
		g.wantRecorded(t, raw, counted(answer.Usage))
	})
	t.Run("messages streamed", func(t *testing.T) {
		var whole anthropic.Message
		events := client.Messages.NewStreaming(t.Context(), request)
		for events.Next() {
			must(t, whole.Accumulate(events.Current()))
		}
		must(t, events.Err())
		g.wantRecorded(t, raw, counted(whole.Usage))
	})
}
