// Package httptool carries out a tool's call as one request to a REST endpoint.
package httptool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"porta/internal/apiwrite"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/egress"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/route"
	"porta/internal/template"
	"porta/internal/trace"
)

// Backend is a toolbox.Backend.
type Backend struct {
	HTTP config.HTTP
	// Client returns the client of the tool's API.
	Client func() (*egress.Client, error)
}

// Describe implements toolbox.Backend.
func (b Backend) Describe(call request.Call) (request.Plan, error) {
	_, w, err := b.build(call)
	return request.Plan{Destination: w.Method + " " + w.Origin + w.Path}, err
}

// Prepare implements toolbox.Backend.
func (b Backend) Prepare(ctx context.Context) error {
	client, err := b.Client()
	if err != nil {
		return err
	}
	return client.Prepare(ctx)
}

// Execute implements toolbox.Backend. Its output is the body of the reply, without the credential.
func (b Backend) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	client, w, err := b.build(r.Call)
	if err != nil {
		return nil, err
	}
	trace.From(ctx).AddTo(w.Header)
	send := client.Read
	if r.ID != "" {
		send = client.Send
		w.Header.Set("Idempotency-Key", r.ID)
	}
	reply, sendErr := send(ctx, w)
	body, err := apiwrite.Conclude(reply, sendErr)
	// To a lookup, an API that is down is not a record that is missing.
	if r.ID == "" && (sendErr != nil || reply.Status >= http.StatusInternalServerError || reply.Status == http.StatusTooManyRequests) {
		err = fmt.Errorf("the API %s is %w: %w", w.API, door.ErrUnavailable, err)
	}
	return body, err
}

// build puts each argument in the path if that names it, and else in the query or the body.
func (b Backend) build(call request.Call) (client *egress.Client, w egress.Write, err error) {
	if client, err = b.Client(); err != nil {
		return nil, w, err
	}
	rest := maps.Clone(call.Values)
	path, err := fillPath(b.HTTP.Path, policy.Input{Caller: call.Caller, Args: call.Values}, rest)
	if err != nil {
		return nil, w, err
	}
	w = client.NewWrite(b.HTTP.Method, path)
	w.Header.Set("Accept", "application/json, */*;q=0.5")
	w.Header.Set("User-Agent", "porta")
	if call.TraceID != "" {
		w.Header.Set("X-Trace-Id", call.TraceID)
	}
	if w.Method == http.MethodGet || w.Method == http.MethodDelete {
		query := url.Values{}
		for name, value := range rest {
			query.Set(name, fmt.Sprint(value))
		}
		w.Query = query.Encode()
		return client, w, nil
	}
	w.Header.Set("Content-Type", "application/json")
	w.Body, err = json.Marshal(rest)
	return client, w, err
}

// fillPath takes from rest the arguments that it uses. Many servers unescape a
// path before they route it, so what escaping cannot make harmless is refused.
func fillPath(path template.Template, in policy.Input, rest map[string]any) (filled string, err error) {
	filled = path.Fill(func(p template.Placeholder) string {
		value, _ := in.Lookup(p.Path())
		text := fmt.Sprint(value)
		if text == "" || strings.Trim(text, ".") == "" || strings.ContainsAny(text, `/\`) {
			err = fmt.Errorf("%s is part of a path, so it must not be empty, be only dots, or hold a slash", p.Path())
		}
		if p.Scope == "args" {
			delete(rest, p.Name)
		}
		return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	})
	if _, misread := route.ParsePath(filled); err == nil && misread != nil {
		err = errors.New("its values would make a path that is too long, or that a server could take for another")
	}
	return filled, err
}
