package run

import (
	"context"
	"fmt"
	"net"
	"time"

	"porta/internal/apiwrite"
	"porta/internal/audit"
	"porta/internal/catalog"
	"porta/internal/egress"
	"porta/internal/meter"
	"porta/internal/policy"
	"porta/internal/sandbox"
	"porta/internal/store"
)

type networkPart struct {
	hooks     meter.Hooks // Earlier parts may set Thinking and Asked.
	authority func() (*egress.Authority, error)
}

// addAPIs adds the configured APIs, whose credentials must all be there, and the forges' presets.
func (r *run) addAPIs(ctx context.Context) error {
	r.apis = catalog.APIs(r.Config)
	for _, api := range r.apis {
		if api.Credential == nil {
			continue
		}
		if _, err := api.Credential.Secret(ctx); err != nil {
			return fmt.Errorf("[apis.%s]: %w", api.Name, err)
		}
	}
	forges, err := catalog.Forges(r.Workspace, r.Config)
	r.apis = append(r.apis, forges.APIs...)
	r.add(sandbox.Layer{Env: forges.Env})
	return err
}

// addNetwork opens the way out.
func (r *run) addNetwork(context.Context) error {
	network, err := catalog.Network(r.Config, r.apis)
	if err != nil {
		return err
	}
	budget := &tokenBudget{run: r}
	r.network.hooks.Limited = func(reset time.Time) {
		r.update(func(record *store.Run) { record.LimitedUntil = reset })
	}
	proxy, err := egress.NewProxy(network, egress.Run{
		Authority: r.network.authority,
		Meter:     meter.New(budget, r.network.hooks),
		Refused:   r.noteRefusal,
		Hold: func(ctx context.Context, w egress.Write) (string, error) {
			return r.hold(ctx, apiwrite.Tool{Network: network}, w)
		},
	})
	if err != nil {
		return err
	}
	r.afterServing(func(context.Context) error {
		proxy.Close()
		budget.saving.Wait()
		return nil
	})
	r.add(proxy.Layer())
	for _, entrance := range proxy.Entrances() {
		r.serveTCP(entrance.Address, func(_ context.Context, listener net.Listener) { entrance.Serve(listener) })
	}
	return nil
}

func (r *run) noteRefusal(refusal *egress.Refusal) {
	event := audit.Event{
		Kind: audit.NetworkRefused, Decision: policy.Refuse, Rule: "request",
		Subject: refusal.Host, Detail: refusal.What + ": " + refusal.Reason, Hint: refusal.Line,
	}
	if refusal.Unlisted {
		event.Rule = "unlisted"
	}
	r.note(event)
}

func (r *run) hold(ctx context.Context, tool apiwrite.Tool, w egress.Write) (id string, err error) {
	call, err := tool.Call(w)
	if err != nil {
		return "", err
	}
	call.Caller, call.Run = policy.OwnerIn(r.Workspace.Root), r.record.ID
	waiting, err := r.Door.Submit(ctx, tool, call)
	if err != nil {
		return "", err
	}
	return waiting.ID, nil
}
