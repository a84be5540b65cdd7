package front

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"porta/internal/door"
	"porta/internal/mcp"
	"porta/internal/request"
	"porta/internal/strictjson"
	"porta/internal/upstream"
)

// prefixEnd follows the server's name in that of a prompt, where a profile has prompts of several.
const prefixEnd = "__"

// pass serves resources, prompts and completion from the servers that the profile lists for them.
func (v *visit) pass(ctx context.Context, servers []string) (mcp.Object, error) {
	method, params := v.request.Method, v.request.Params
	serve, known := map[string]func(context.Context, []string) (mcp.Object, error){
		"resources/list": v.pager("resources"), "resources/templates/list": v.pager("resourceTemplates"), "prompts/list": v.pager("prompts"),
		"resources/read": v.readResource, "prompts/get": v.getPrompt, "completion/complete": v.complete,
	}[method]
	switch _, ambiguous := strictjson.Parse(params.JSON()); {
	case !known:
		return nil, mcp.NoMethod(method)
	case len(servers) == 0:
		return nil, mcp.Errorf(mcp.CodeNoMethod, "%s is refused: %v", method, v.deny(ctx, method, errors.New("the caller's profile lists no server for it")))
	case ambiguous != nil:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "the parameters are refused: %v", ambiguous)
	case params.Get("requestState") != nil:
		return nil, mcp.BadState()
	}
	call := v.passing()
	if err := v.caller.Box().Screen(ctx, v.door, &call); err != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "%v", err)
	}
	if err := v.caller.Admit(ctx); errors.As(err, new(*door.Refusal)) {
		return nil, mcp.Errorf(mcp.CodeInternal, "%v", err)
	} else if err != nil {
		return nil, err
	}
	if err := v.door.Pass(ctx, call); err != nil {
		return nil, err
	}
	result, err := serve(upstream.WithAudience(ctx, v), servers)
	if err != nil && !errors.As(err, new(*mcp.Error)) {
		err = mcp.Errorf(mcp.CodeInternal, "%v", err)
	}
	return result, err
}

// passing returns the request as a call to screen and log, with every parameter that may reach a server.
func (v *visit) passing() request.Call {
	params := v.request.Params.Only("name", "uri", "ref", "argument", "arguments", "context", "cursor", "inputResponses")
	return request.Call{Tool: v.request.Method, Caller: v.caller.Identity(), Args: params.JSON()}
}

// pager lists one server's page at a time. Its cursor is the server's place in the profile, and then the server's own.
func (v *visit) pager(key string) func(context.Context, []string) (mcp.Object, error) {
	return func(ctx context.Context, servers []string) (mcp.Object, error) {
		place, cursor, _ := strings.Cut(cmp.Or(v.request.Params.Text("cursor"), "0"), ":")
		i, err := strconv.Atoi(place)
		if err != nil || i < 0 || i >= len(servers) {
			return nil, errCursor
		}
		var params mcp.Object
		if cursor != "" {
			params = params.With("cursor", mcp.Quote(cursor))
		}
		page, err := v.server(servers[i]).Request(ctx, v.request.Method, params)
		if refusal, ok := errors.AsType[*mcp.Error](err); ok && refusal.Code == mcp.CodeNoMethod || err != nil && len(servers) > 1 {
			page, err = mcp.Object{}.With(key, mcp.Array()), nil // It must not hide the others.
		}
		if err == nil && key == "prompts" && len(servers) > 1 {
			page, err = prefixed(page, servers[i])
		}
		switch next := page.Text("nextCursor"); {
		case next != "":
			page = page.With("nextCursor", mcp.Quote(place+":"+next))
		case i+1 < len(servers):
			page = page.With("nextCursor", mcp.Quote(strconv.Itoa(i+1)))
		}
		return page, err
	}
}

func prefixed(page mcp.Object, server string) (mcp.Object, error) {
	var prompts []json.RawMessage
	if err := json.Unmarshal(page.Get("prompts"), &prompts); err != nil {
		return nil, fmt.Errorf("the answer of the MCP server %s is not a list of prompts", server)
	}
	for i, written := range prompts {
		prompt, _ := mcp.Split(written) // One with two readings keeps nothing but a name that leads nowhere.
		prompts[i] = prompt.With("name", mcp.Quote(server+prefixEnd+prompt.Text("name"))).JSON()
	}
	return page.With("prompts", mcp.Array(prompts...)), nil
}

// findPrompt returns the server of a prompt, and what that calls it.
func (v *visit) findPrompt(name string) (server string, own json.RawMessage, err error) {
	if len(v.Prompts) == 1 {
		return v.Prompts[0], mcp.Quote(name), nil
	}
	for _, server := range v.Prompts {
		if own, found := strings.CutPrefix(name, server+prefixEnd); found {
			return server, mcp.Quote(own), nil
		}
	}
	return "", nil, mcp.Errorf(mcp.CodeInvalidParams, "there is no prompt %.128q", name)
}

func (v *visit) getPrompt(ctx context.Context, _ []string) (mcp.Object, error) {
	server, name, err := v.findPrompt(v.request.Params.Text("name"))
	if err != nil {
		return nil, err
	}
	return v.server(server).Request(ctx, v.request.Method, v.request.Params.Only("arguments").With("name", name))
}

func (v *visit) readResource(ctx context.Context, servers []string) (mcp.Object, error) {
	result, err := v.firstAnswer(ctx, servers, v.request.Params.Only("uri"))
	if refusal, ok := errors.AsType[*mcp.Error](err); ok && refusal.Code == mcp.CodeNoResource && v.request.Stateless {
		refusal.Code = mcp.CodeInvalidParams
	}
	return result, err
}

// firstAnswer asks each server in turn: a URI does not say whose it is.
func (v *visit) firstAnswer(ctx context.Context, servers []string, params mcp.Object) (result mcp.Object, err error) {
	err = mcp.Errorf(mcp.CodeInvalidParams, "the caller's profile lists no server that has it")
	for _, server := range servers {
		if result, err = v.server(server).Request(ctx, v.request.Method, params); err == nil {
			break
		}
	}
	return result, err
}

// complete completes only what the profile could also read or get.
func (v *visit) complete(ctx context.Context, servers []string) (mcp.Object, error) {
	params, owners := v.request.Params.Only("ref", "argument", "context"), v.Resources
	if ref := params.Object("ref"); ref.Text("type") != "ref/resource" {
		server, name, err := v.findPrompt(ref.Text("name"))
		if err != nil {
			return nil, err
		}
		params, owners = params.With("ref", ref.With("name", name).JSON()), []string{server}
	}
	return v.firstAnswer(ctx, slices.DeleteFunc(slices.Clone(owners), func(name string) bool { return !slices.Contains(servers, name) }), params)
}
