// Package toolbox makes door tools of the [tools] tables. Arguments, set, facts
// and the sentence are handled here, once, whatever carries a call out.
package toolbox

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"porta/internal/command"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/store"
)

// Backend carries out one tool's calls, whose arguments have been checked.
type Backend interface {
	// Describe returns a call's destination and any fields to show before its arguments. An error refuses it.
	Describe(call request.Call) (request.Plan, error)
	// Prepare is door.Preparer's.
	Prepare(ctx context.Context) error
	// Execute is door.Tool's. The request has no id if it only reads.
	Execute(ctx context.Context, r *request.Request) ([]byte, error)
}

// Servers reaches the MCP servers of a configuration.
type Servers interface {
	// Definition returns a tool as it was pinned. It fails if the server's has since
	// changed, and with door.ErrUnavailable if the server cannot be asked.
	Definition(ctx context.Context, server, tool string) (*Definition, error)
	// Call returns a tools/call result as the server wrote it, with an error too if that
	// says isError. The error wraps door.ErrUnavailable if the call was not sent, and
	// door.ErrUnknown if it was and no answer came.
	Call(ctx context.Context, server, tool string, args json.RawMessage) (result []byte, err error)
}

// Definition is one entry of a server's tools/list.
type Definition struct {
	JSON   json.RawMessage
	Digest string
}

// Sources is what reaches beyond this machine.
type Sources struct {
	Servers Servers
	// HTTP returns the backend of an http tool.
	HTTP func(config.Tool) Backend
	// Search is the backend of the built-in tool of that name.
	Search Backend
	// DB takes the alert for a canary in a result.
	DB *store.DB
}

// Box holds the tools of one configuration. It is safe for many goroutines.
type Box struct {
	Config *config.Config
	// Withheld, if set before the box is used, is told when a tool's rules turn out not to fit its server's schema.
	Withheld func(error)

	sources  Sources
	tools    map[string]*Tool
	profiles map[string]map[string]*Tool
}

// New returns the tools of a configuration. It reaches no server.
func New(cfg *config.Config, sources Sources) *Box {
	b := &Box{Config: cfg, sources: sources, tools: map[string]*Tool{}}
	for name, def := range cfg.Tools {
		tool := &Tool{Name: name, Def: def, box: b}
		switch {
		case def.MCP != "":
			tool.backend = serverTool{sources.Servers, def.MCP, def.Name}
		case def.HTTP.API != "":
			tool.backend = sources.HTTP(def)
		default:
			tool.backend = command.Backend{Config: cfg, Tool: def}
		}
		b.tools[name] = tool
	}
	b.profiles = map[string]map[string]*Tool{"": maps.Clone(b.tools)}
	if len(cfg.Collections) > 0 {
		b.offer("", config.SearchTool)
	}
	for name, profile := range cfg.Profiles {
		b.profiles[name] = map[string]*Tool{}
		for _, tool := range profile.Tools {
			b.offer(name, tool)
		}
	}
	return b
}

// offer gives a profile a configured tool or else the built-in one, which differs by profile.
func (b *Box) offer(profile, name string) {
	tool := b.tools[name]
	if tool == nil {
		tool = &Tool{Name: name, Def: b.Config.Search(profile), box: b, backend: b.sources.Search}
	}
	b.profiles[profile][name] = tool
}

// Servers returns what the box reaches its MCP servers through.
func (b *Box) Servers() Servers { return b.sources.Servers }

// Find returns one of a profile's tools, or door.ErrNoTool: to the caller, a tool
// that is not listed does not exist. The empty profile is the owner's, and has all.
func (b *Box) Find(profile, name string) (*Tool, error) {
	tools := b.profiles[profile]
	if tool := tools[name]; tool != nil {
		return tool, nil
	}
	mend := "there are no tools here; the owner can add one to porta.toml"
	if len(tools) > 0 {
		mend = config.Suggest(name, slices.Collect(maps.Keys(tools)))
	}
	return nil, hint.With(door.ErrNoTool, "%s", mend)
}

// List returns a profile's tools, by name.
func (b *Box) List(profile string) []*Tool {
	var tools []*Tool
	for _, name := range slices.Sorted(maps.Keys(b.profiles[profile])) {
		tools = append(tools, b.profiles[profile][name])
	}
	return tools
}

// Submit takes a call, with its arguments as the model wrote them, through the door. See door.Submit.
func (b *Box) Submit(ctx context.Context, d *door.Door, call request.Call) (*request.Request, error) {
	if err := b.Screen(ctx, d, &call); err != nil {
		return nil, err
	}
	return b.submit(ctx, d, call, func(*Tool, *request.Call) error { return nil })
}

// MaxWords is how many arguments a command line may give a tool.
const MaxWords = 1000

// ErrTooManyWords says that it gave more.
var ErrTooManyWords = errors.New("a call has at most 1000 arguments")

// SubmitWords is Submit for the arguments of a command line.
func (b *Box) SubmitWords(ctx context.Context, d *door.Door, call request.Call, words []Argument) (*request.Request, error) {
	if err := b.Screen(ctx, d, &call, words...); err != nil {
		return nil, err
	}
	return b.submit(ctx, d, call, func(tool *Tool, call *request.Call) error { return tool.bindWords(ctx, call, words) })
}

func (b *Box) submit(ctx context.Context, d *door.Door, call request.Call, bind func(*Tool, *request.Call) error) (*request.Request, error) {
	tool, err := b.Find(call.Caller.Profile, call.Tool)
	if err != nil {
		return nil, d.Refuse(ctx, call, "profile", err)
	}
	if err := d.Recall(ctx, tool, &call); err != nil {
		return nil, err
	}
	if err = bind(tool, &call); err == nil {
		err = tool.complete(&call)
	}
	if err != nil {
		return nil, d.Refuse(ctx, call, "arguments", err)
	}
	return d.Submit(ctx, tool, call)
}
