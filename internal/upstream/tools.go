package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/audit"
	"porta/internal/mcp"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/strictjson"
	"porta/internal/toolbox"
)

// Limits on a server's tools/list, over all its pages.
const (
	maxPages     = 1000
	maxListBytes = 64 << 20
)

// tool is what a server now says of a tool that porta.toml names.
type tool struct {
	toolbox.Definition
	schema    json.RawMessage
	canonical []byte
	// pinned is the definition that was pinned, if this is not it.
	pinned []byte
	// fault is why the definition cannot be used.
	fault error
}

func sameTools(a, b map[string]*tool) bool {
	return maps.EqualFunc(a, b, func(a, b *tool) bool { return a.Digest == b.Digest && (a.pinned == nil) == (b.pinned == nil) })
}

// Survey returns every entry of the server's tools/list, and pins none.
func (s *Server) Survey(ctx context.Context) ([]mcp.Object, error) {
	current, err := s.look(ctx, forLists)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commandPatience, errSilent)
	defer cancel()
	var entries []mcp.Object
	err = current.session.eachTool(ctx, func(entry mcp.Object, _ json.RawMessage) { entries = append(entries, entry) })
	return entries, err
}

// eachTool passes over an entry that has no one reading, and so no name.
func (s *session) eachTool(ctx context.Context, visit func(entry mcp.Object, written json.RawMessage)) error {
	var params mcp.Object
	for pages, size := 0, 0; pages < maxPages && size < maxListBytes; pages++ {
		page, err := s.request(ctx, "tools/list", params, nil)
		if refusal, ok := errors.AsType[*mcp.Error](err); ok && refusal.Code == mcp.CodeNoMethod {
			return nil
		} else if err != nil {
			return err
		}
		var entries []json.RawMessage
		if err := json.Unmarshal(page.Get("tools"), &entries); err != nil {
			return errors.New("its answer is not a list of tools")
		}
		for _, written := range entries {
			if entry, err := mcp.Split(written); err == nil {
				visit(entry, written)
			}
		}
		if size += len(page.Get("tools")); page.Text("nextCursor") == "" {
			return nil
		}
		params = params.With("cursor", page.Get("nextCursor"))
	}
	return fmt.Errorf("its list of tools goes on past %d pages or %d MiB", maxPages, maxListBytes>>20)
}

// named returns the server's tools that porta.toml uses, as tools or for facts.
func (s *Server) named() map[string]bool {
	names := map[string]bool{}
	for _, t := range s.pool.config.Tools {
		if t.MCP != s.name {
			continue
		}
		names[t.Name] = true
		for _, fact := range t.Facts {
			names[fact.Tool] = true
		}
	}
	return names
}

func (s *Server) listTools(ctx context.Context, c *session, old *view) (map[string]*tool, error) {
	named, tools := s.named(), map[string]*tool{}
	if len(named) == 0 || s.pool.db == nil {
		return tools, nil
	}
	var known map[string]*tool
	if old != nil {
		known = old.tools
	}
	err := c.eachTool(ctx, func(entry mcp.Object, written json.RawMessage) {
		switch name := entry.Text("name"); {
		case !named[name]:
		case tools[name] != nil:
			tools[name] = &tool{fault: errors.New("its server lists it twice")}
		case known[name] != nil && bytes.Equal(known[name].JSON, written):
			tools[name] = new(*known[name])
		default:
			tools[name] = readTool(entry, written)
		}
	})
	if err != nil {
		return nil, err
	}
	return tools, s.holdToPins(ctx, tools, known)
}

func readTool(entry mcp.Object, written json.RawMessage) *tool {
	canonical := jsontext.Value(bytes.Clone(written))
	err := canonical.Format(jsontext.ReorderRawObjects(true))
	if err == nil {
		_, err = strictjson.Parse(written)
	}
	if err != nil {
		return &tool{fault: fmt.Errorf("its definition is refused: %w", err)}
	}
	return &tool{Definition: toolbox.Definition{JSON: written, Digest: request.Digest(canonical)}, schema: entry.Get("inputSchema"), canonical: canonical}
}

func (s *Server) pin(name string, definition []byte) store.Pin {
	return store.Pin{Workspace: s.workspace(), Server: s.name, Tool: name, Definition: definition}
}

func (s *Server) workspace() string { return s.pool.db.Workspace(s.pool.config.Place.Root) }

func (s *Server) event(kind audit.Kind, name, digest string) audit.Event {
	return audit.Event{Kind: kind, Workspace: s.workspace(), Tool: name, Subject: digest, Detail: "of the MCP server " + s.name}
}

// holdToPins pins each tool that has no pin, and marks each that differs from its own.
func (s *Server) holdToPins(ctx context.Context, tools, known map[string]*tool) error {
	pins, err := s.pool.db.Pins(ctx, s.workspace(), s.name)
	if err != nil {
		return err
	}
	var first []string
	for name, t := range tools {
		if t.fault == nil && pins[name] == nil {
			first = append(first, name)
		}
	}
	if slices.Sort(first); len(first) > 0 { // In one order, so that replicas cannot deadlock.
		err = s.pool.db.Update(ctx, func(tx *store.Tx) (err error) {
			for _, name := range first {
				if pins[name], err = tx.PinFirst(ctx, s.pin(name, tools[name].canonical)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for name, t := range tools {
		if t.pinned = nil; err != nil || t.fault != nil || bytes.Equal(pins[name], t.canonical) {
			continue
		}
		if t.pinned = pins[name]; known[name] == nil || known[name].Digest != t.Digest {
			err = s.pool.db.Record(ctx, s.event(audit.ToolWithheld, name, t.Digest))
		}
	}
	return err
}

// Change is a tool whose definition is not the one that was pinned.
type Change struct {
	Server  string          `json:"server"`
	Tool    string          `json:"tool"`
	Pinned  json.RawMessage `json:"pinned"`
	Current json.RawMessage `json:"current"`
}

// Changes returns the tools that are withheld until they are reviewed.
func (s *Server) Changes(ctx context.Context) (changes []Change, err error) {
	current, err := s.look(ctx, forLists)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(current.tools)) {
		if t := current.tools[name]; t.pinned != nil {
			changes = append(changes, Change{s.name, name, t.pinned, t.canonical})
		}
	}
	return changes, nil
}

// Accept pins the very definition that was reviewed, whatever the server has said since.
func (p *Pool) Accept(ctx context.Context, c Change) error {
	s := p.servers[c.Server]
	return p.db.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.Repin(ctx, s.pin(c.Tool, c.Current)), tx.Record(ctx, s.event(audit.ToolReviewed, c.Tool, request.Digest(c.Current))))
	})
}
