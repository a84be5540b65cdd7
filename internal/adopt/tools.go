package adopt

import (
	"fmt"
	"strings"

	"porta/internal/config"
	"porta/internal/mcp"
	"porta/internal/render"
)

// Tools returns a table for each entry of a server's tools/list, under names that cfg does not have.
// Each is irreversible, whatever the server claims of it.
func Tools(server string, entries []mcp.Object, cfg *config.Config) string {
	var b strings.Builder
	used := map[string]bool{config.QuestionTool: true, config.SearchTool: true}
	for name := range cfg.Tools {
		used[name] = true
	}
	for _, entry := range entries {
		own := entry.Text("name")
		name := plainName(own)
		for n := 1; used[name]; n++ {
			name = plainName(fmt.Sprint(n, "_", own))
			if plain := plainName(server + "_" + own); !used[plain] {
				name = plain
			}
		}
		used[name] = true
		b.WriteString("\n")
		if description := entry.Text("description"); description != "" {
			fmt.Fprintf(&b, "# Its server says: %s\n", render.Excerpt(strings.Join(strings.Fields(description), " "), 100))
		}
		fmt.Fprintf(&b, "[tools.%s]\nmcp = %s\n", name, quote(server))
		if name != own {
			fmt.Fprintf(&b, "name = %s\n", quote(own))
		}
		b.WriteString(`effect = "irreversible"  # Review: "read", "write" or "delete"?` + "\n")
	}
	return b.String()
}
