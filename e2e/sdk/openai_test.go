package sdk

import (
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

func TestOpenAI(t *testing.T) {
	g := startGateway(t)
	var raw *http.Response
	client := openai.NewClient(option.WithBaseURL(g.url+"/v1"), option.WithAPIKey("unused"), option.WithMaxRetries(0), option.WithResponseInto(&raw))
	chat := openai.ChatCompletionNewParams{
		Model: "replaced", MaxTokens: openai.Int(12), Temperature: openai.Float(0),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Replaced."), openai.UserMessage("Hello")},
	}
	stream := func(t *testing.T, params openai.ChatCompletionNewParams) tokens {
		t.Helper()
		var whole openai.ChatCompletionAccumulator
		chunks := client.Chat.Completions.NewStreaming(t.Context(), params)
		for chunks.Next() {
			if whole.AddChunk(chunks.Current()); len(chunks.Current().Choices) == 0 && !params.StreamOptions.IncludeUsage.Value {
				t.Error("got a usage chunk without asking")
			}
		}
		must(t, chunks.Err())
		return tokens{whole.Usage.PromptTokens, whole.Usage.CompletionTokens}
	}

	t.Run("chat", func(t *testing.T) {
		answer, err := client.Chat.Completions.New(t.Context(), chat)
		must(t, err)
		g.wantRecorded(t, raw, tokens{answer.Usage.PromptTokens, answer.Usage.CompletionTokens})
	})
	t.Run("chat streamed", func(t *testing.T) {
		asking := chat
		asking.StreamOptions.IncludeUsage = openai.Bool(true)
		want := stream(t, asking)
		g.wantRecorded(t, raw, want)
		stream(t, chat) // at temperature 0 the same answer, whose usage only the gateway sees
		g.wantRecorded(t, raw, want)
	})
	t.Run("streams back to back", func(t *testing.T) {
		for range 50 { // llama-server closes the connection just after each
			stream(t, chat)
		}
	})

	request := responses.ResponseNewParams{
		Model: "replaced", MaxOutputTokens: openai.Int(16), Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hello")},
	}
	t.Run("responses", func(t *testing.T) {
		answer, err := client.Responses.New(t.Context(), request)
		must(t, err)
		g.wantRecorded(t, raw, tokens{answer.Usage.InputTokens, answer.Usage.OutputTokens})
	})
	t.Run("responses streamed", func(t *testing.T) {
		var usage responses.ResponseUsage
		events := client.Responses.NewStreaming(t.Context(), request)
		for events.Next() {
			usage = events.Current().Response.Usage
		}
		must(t, events.Err())
		g.wantRecorded(t, raw, tokens{usage.InputTokens, usage.OutputTokens})
	})
}
