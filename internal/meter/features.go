package meter

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// isData reports whether the provider takes the value as data, whatever keys it holds.
func isData(parent, key string) bool {
	switch key {
	case "parameters", "input_schema", "input_examples", "output_schema":
		return parent == "tools" || parent == "function" || parent == "functions"
	case "schema":
		return parent == "format" || parent == "json_schema" || parent == "output_format"
	case "input", "annotations", "citations":
		return parent == "content" // of an earlier tool call or reply
	case "arguments":
		return parent == "input"
	case "metadata", "client_metadata":
		return parent == ""
	}
	return false
}

// featureOf returns what the provider does when key is present at all.
func featureOf(parent, key string, kind jsontext.Kind) string {
	switch {
	case key == "mcp_servers", key == "server_url", key == "connector_id":
		return "mcp"
	case key == "web_search_options", key == "search_parameters":
		return "web_search"
	case key == "container" && parent != "tools":
		return "code_execution"
	case key == "plugins", key == "data_sources", key == "background" && kind == 't':
		return key // a background reply's tokens would never pass the meter
	case key == "prompt" && kind == '{':
		return key // a stored prompt brings its own tools
	}
	return ""
}

func isJudged(parent, key string) bool {
	return key == "model" || key == "tools" || key == "type" && (parent == "tools" || parent == "environment") ||
		key == "execution" && parent == "tools" || strings.HasSuffix(key, "_url") ||
		key == "url" && (parent == "source" || strings.HasSuffix(parent, "_url"))
}

// featureNamed returns what the provider does for the string value of a judged key.
func featureNamed(key, value string) string {
	switch key {
	case "model":
		if name := strings.ToLower(value); strings.Contains(name, "-search") || strings.HasSuffix(name, ":online") {
			return "web_search"
		}
	case "execution":
		if value != "client" {
			return "tool_search"
		}
	case "type", "tools":
		if !runsLocally(value) {
			return value
		}
	default:
		if !strings.HasPrefix(value, "data:") {
			return "url"
		}
	}
	return ""
}

// runsLocally reports whether a tool or environment of this type acts only
// where the agent is. A tool search looks through the request's own tools.
func runsLocally(toolType string) bool {
	switch toolType {
	case "function", "custom", "namespace", "local_shell", "shell", "local", "apply_patch", "computer", "computer_use_preview", "tool_search":
		return true
	}
	family := strings.TrimRight(toolType, "0123456789")
	return slices.Contains([]string{"bash_", "text_editor_", "computer_", "memory_", "tool_search_tool_regex_", "tool_search_tool_bm25_"}, family)
}

func isVersionOf(name, entry string) bool { return name == entry || strings.HasPrefix(name, entry+"_") }
