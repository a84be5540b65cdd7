package upstream

import (
	"context"
	"errors"

	"porta/internal/mcp"
)

// Audience is whoever a request is made for. One goroutine calls its methods.
type Audience interface {
	// Party tells it from every other conversation.
	Party() string
	// Wants says whether Progress is of use, and the least level that Log is; "" is none.
	Wants() (progress bool, logLevel string)
	Progress(params mcp.Object)
	Log(params mcp.Object)

	// Capabilities are those of the client that a server may use.
	Capabilities(server string) mcp.Object
	// Volunteered returns answers that the client gave before it was asked, if the server may have them.
	Volunteered(server string) mcp.Object
	// Ask is mcp.Request's. It refuses what the server may not ask.
	Ask(ctx context.Context, server string, questions mcp.Object) (answers mcp.Object, err error)
	// Answered hears how a server answered a call: with the result that Call returns, or with an error.
	Answered(result mcp.Object, refusal *mcp.Error)
}

type audienceKey struct{}

// WithAudience returns a context whose requests are made for a.
func WithAudience(ctx context.Context, a Audience) context.Context {
	return context.WithValue(ctx, audienceKey{}, a)
}

func audienceOf(ctx context.Context) Audience {
	if a, ok := ctx.Value(audienceKey{}).(Audience); ok {
		return a
	}
	return nobody{}
}

// nobody is the audience of a request that came by some other way than MCP.
type nobody struct{}

func (nobody) Party() string                   { return "" }
func (nobody) Wants() (bool, string)           { return false, "" }
func (nobody) Progress(mcp.Object)             {}
func (nobody) Log(mcp.Object)                  {}
func (nobody) Capabilities(string) mcp.Object  { return nil }
func (nobody) Volunteered(string) mcp.Object   { return nil }
func (nobody) Answered(mcp.Object, *mcp.Error) {}

func (nobody) Ask(context.Context, string, mcp.Object) (mcp.Object, error) {
	return nil, errors.New("no MCP client is there to answer")
}
