package meter

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// Limits on what is kept of a reply's calls, which only label a step.
const (
	maxCalls     = 64
	maxArguments = 256 << 10
)

// A block is an item of a reply: text, thinking or a tool call.
type block struct {
	Type, Name    string
	Arguments     string          // JSON, inside a string
	Input, Action json.RawMessage // an object, or a script in a string

	streamed []byte // arguments that came in pieces
}

// begin notes b if it is a tool call.
func (t *tally) begin(b block) step {
	if b.Name == "" && !strings.HasSuffix(b.Type, "_call") {
		return talks
	}
	if len(t.calls) < maxCalls {
		t.calls = append(t.calls, b)
	}
	return acts
}

// extend adds to the arguments of the latest call.
func (t *tally) extend(arguments string) {
	if n := len(t.calls); n > 0 && len(t.calls[n-1].streamed) < maxArguments {
		t.calls[n-1].streamed = append(t.calls[n-1].streamed, arguments...)
	}
}

func (t *tally) labels() []string {
	labels := make([]string, len(t.calls))
	for i, call := range t.calls {
		labels[i] = call.label()
	}
	return labels
}

// commandInScript finds the commands in the JavaScript that Codex's exec tool takes.
var commandInScript = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")`)
})

// label returns a call's shell command, or else its tool's name and the file it is about.
func (b block) label() string {
	arguments := []byte(cmp.Or(string(b.streamed), b.Arguments, string(b.Input), string(b.Action)))
	var named struct {
		Cmd, Command json.RawMessage
		FilePath     string `json:"file_path"`
	}
	if json.Unmarshal(arguments, &named) != nil {
		var commands []string
		for _, match := range commandInScript().FindAllStringSubmatch(words(arguments), maxCalls) {
			commands = append(commands, words([]byte(match[1])))
		}
		return cmp.Or(strings.Join(commands, "; "), b.Name)
	}
	return cmp.Or(words(named.Cmd), words(named.Command), strings.TrimSpace(cmp.Or(b.Name, b.Type)+" "+named.FilePath))
}

// words returns a JSON string, or an array of them joined by spaces.
func words(value []byte) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var list []string
	_ = json.Unmarshal(value, &list) // anything else has no words
	return strings.Join(list, " ")
}
