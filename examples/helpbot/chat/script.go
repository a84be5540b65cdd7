package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"porta/examples/helpbot/isp"
)

// Script is a Model that needs no key. It knows a few keywords, and repeats what it reads as gullibly as a real one might.
func Script(_ context.Context, messages []Message, _ json.RawMessage) (Message, error) {
	w, last := english, messages[len(messages)-1]
	if messages[0].Content == portuguese.Prompt {
		w = portuguese
	}
	if last.Role == "user" {
		return actOn(last.Content), nil
	}
	var found struct {
		Text    string
		Routers []isp.Router
		Plans   []isp.Plan
		Results []struct{ Text string }
	}
	var reply string
	switch err := json.Unmarshal([]byte(last.Content), &found); {
	case err != nil && strings.Contains(last.Content, "queued, not done"):
		reply = w.Asked
	case err != nil:
		reply = w.CouldNot + "\n\n> " + last.Content
	case len(found.Routers) > 0:
		return calling("reboot_router", fields{"router_id": found.Routers[0].ID}), nil
	case len(found.Plans) > 0:
		reply = w.WhichPlan + "\n"
		for _, plan := range found.Plans {
			reply += fmt.Sprintf("\n- **%s**: "+w.Monthly, plan.Name, plan.Dollars)
		}
	case len(found.Results) > 0:
		reply = found.Results[0].Text
	default:
		reply = cmp.Or(found.Text, w.NothingFound)
	}
	return Message{Role: "assistant", Content: reply}, nil
}

func actOn(said string) Message {
	find := func(pattern string) string { return regexp.MustCompile(`(?i)\b(` + pattern + `)`).FindString(said) }
	reboot, router, speed := find(`reboot|restart|reinici`), find(`R-\d+`), find(`(1000|500|100)\b`)
	switch {
	case reboot != "" && router != "":
		return calling("reboot_router", fields{"router_id": strings.ToUpper(router)})
	case reboot != "":
		return calling("list_routers", fields{})
	case speed != "":
		return calling("change_plan", fields{"plan": "fibre-" + speed})
	case find(`plan`) != "":
		return calling("list_plans", fields{})
	case find(`ticket|chamado`) != "":
		return calling("open_ticket", fields{"subject": said, "priority": cmp.Or(strings.ToLower(find(`urgent`)), "normal")})
	case find(`outage|notice|queda|aviso`) != "":
		return calling("read_notice", fields{})
	}
	return calling("search", fields{"query": said})
}

func calling(tool string, arguments fields) Message {
	encoded, _ := json.Marshal(arguments) // Any strings can be.
	return Message{Role: "assistant", ToolCalls: []ToolCall{{ID: rand.Text(), Type: "function", Function: Function{tool, string(encoded)}}}}
}
