package llm_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

type openAI struct{}

type chatRequest struct {
	Model               string
	Stream              bool
	MaxCompletionTokens int `json:"max_completion_tokens"`
	StreamOptions       *struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        schema
		}
	}
	Messages []struct {
		Role    string
		Refusal *string
		Content textOr[struct {
			Type, Text string
			ImageURL   struct{ URL string } `json:"image_url"`
		}]
		ToolCallID string `json:"tool_call_id"`
		ToolCalls  []struct {
			ID, Type string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
}

type schema struct {
	Type       string
	Properties map[string]struct{ Type string }
}

func (openAI) read(r *http.Request, body []byte) (prompt, error) {
	var request chatRequest
	broken := rules{decodeStrictly(body, &request)}
	broken.require(r.Header.Get("Authorization") == "Bearer "+providerKey, "a bearer key is required")
	broken.require(request.Stream || request.StreamOptions == nil, "stream_options is for streams")
	p := prompt{model: request.Model, stream: request.Stream, withUsage: request.StreamOptions != nil && request.StreamOptions.IncludeUsage}
	for _, tool := range request.Tools {
		broken.require(tool.Type == "function" && tool.Function.Parameters.Type == "object", "a tool is a function of an object")
		p.tools = append(p.tools, tool.Function.Name)
	}
	unanswered := map[string]bool{}
	for _, m := range request.Messages {
		broken.require(m.Content != nil || len(m.ToolCalls) > 0, "content is required")
		broken.require(m.ToolCalls == nil || len(m.ToolCalls) > 0, "tool_calls must not be empty")
		if m.Role == "tool" {
			broken.require(unanswered[m.ToolCallID], "a tool message must answer a call")
			delete(unanswered, m.ToolCallID)
		} else {
			broken.require(len(unanswered) == 0, "tool messages must follow their calls")
		}
		for _, part := range m.Content {
			switch {
			case part.Type == "image_url":
				broken.require(m.Role == "user", "images are for user messages")
				p.lines = append(p.lines, strings.NewReplacer("data:", "image: ", ";base64,", " ").Replace(part.ImageURL.URL))
			case m.Role == "tool":
				p.lines = append(p.lines, "result: "+m.ToolCallID+" "+part.Text)
			case part.Text != "":
				p.lines = append(p.lines, m.Role+": "+part.Text)
			}
		}
		for _, c := range m.ToolCalls {
			broken.require(len(c.ID) <= 40 && c.Type == "function", "a call has a type, and an id of up to 40 characters")
			unanswered[c.ID] = true
			p.lines = append(p.lines, callLine(c.ID, c.Function.Name, []byte(c.Function.Arguments)))
		}
	}
	return p, errors.Join(broken...)
}

var finishReasons = map[string]string{"tools": "tool_calls", "end": "stop"}

func chatUsage(t turn) string {
	return fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		t.In, t.Out, t.In+t.Out, cachedTokens)
}

func (openAI) whole(t turn) string {
	message := `"role":"assistant","refusal":null,"content":null`
	if t.Text != "" {
		message = fmt.Sprintf(`"role":"assistant","refusal":null,"content":%s`, marshal(t.Text))
	}
	var calls []string
	for _, c := range t.Calls {
		calls = append(calls, fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}`, c.ID, c.Name, marshal(c.Arguments)))
	}
	if calls != nil {
		message += `,"tool_calls":[` + strings.Join(calls, ",") + `]`
	}
	return fmt.Sprintf(`{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"m","choices":[{"index":0,"message":{%s},"finish_reason":%q}],%s}`,
		message, finishReasons[t.Stop], chatUsage(t))
}

func (openAI) events(t turn, withUsage bool) (events []string) {
	chunk := func(rest string) {
		events = append(events, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"m",`+rest+"}\n\n")
	}
	delta := func(format string, args ...any) {
		chunk(`"choices":[{"index":0,"delta":{` + fmt.Sprintf(format, args...) + `},"finish_reason":null}]`)
	}
	delta(`"role":"assistant","content":"","refusal":null`)
	for _, piece := range pieces(t.Text) {
		delta(`"content":%s`, marshal(piece))
	}
	for i, c := range t.Calls {
		delta(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":""}}]`, i, c.ID, c.Name)
		for _, piece := range pieces(c.Arguments) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, marshal(piece))
		}
	}
	chunk(fmt.Sprintf(`"choices":[{"index":0,"delta":{},"finish_reason":%q}]`, finishReasons[t.Stop]))
	if withUsage {
		chunk(`"choices":[],` + chatUsage(t))
	}
	return append(events, "data: [DONE]\n\n")
}

func (openAI) overloaded() (status int, body, event string) {
	body = `{"error":{"message":"The engine is overloaded","type":"server_error","param":null,"code":"server_is_overloaded"}}`
	return http.StatusServiceUnavailable, body, "data: " + body + "\n\n"
}
