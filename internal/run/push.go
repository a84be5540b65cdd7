package run

import (
	"context"
	"net"
	"slices"

	"porta/internal/audit"
	"porta/internal/gitwire"
	"porta/internal/policy"
	"porta/internal/push"
	"porta/internal/request"
	"porta/internal/sandbox"
	"porta/internal/sign"
)

// addPush lets git reach the pinned remotes, and sign, through the supervisor.
func (r *run) addPush(context.Context) error {
	if r.Config.Git.Sign {
		if err := r.addSigner(); err != nil {
			return err
		}
	}
	tool := push.NewTool(r.Workspace, r.Config)
	settings, mounts := tool.Inside(r.git.pins)
	if len(settings) == 0 {
		return nil
	}
	r.add(sandbox.Layer{Mounts: mounts})
	r.serveUnix(gitwire.GitSocket, func(ctx context.Context, listener net.Listener) {
		server := &push.Server{
			Tool: tool, Pins: r.git.pins, Door: r.Door, Limits: push.DefaultLimits(),
			Caller: policy.OwnerIn(r.Workspace.Root), Run: r.record.ID,
		}
		server.Serve(ctx, listener)
	})
	return r.git.view.Configure(settings)
}

func (r *run) addSigner() error {
	global, err := r.git.pins.Repo.Global()
	if err != nil {
		return err
	}
	signer := &sign.Signer{Config: slices.Concat(global, r.git.pins.Local), Reach: r.Config, Record: r.recordSigning}
	settings, mounts := sign.Inside(r.Workspace.Root, r.git.pins.Repo.CommonDir)
	r.add(sandbox.Layer{Mounts: mounts})
	r.serveUnix(gitwire.SignSocket, signer.Serve)
	return r.git.view.Configure(settings)
}

// recordSigning does not go through note, which drops events past a limit: no signature may go unlogged.
func (r *run) recordSigning(ctx context.Context, payload []byte, refusal error) error {
	if err := r.Door.Admit(ctx, request.Call{Tool: "git.sign", Caller: policy.OwnerIn(r.Workspace.Root), Run: r.record.ID}); err != nil {
		return err
	}
	event := audit.Event{Kind: audit.CommitSigned, Workspace: r.Workspace.Root, Run: r.record.ID, Subject: request.Digest(payload)}
	if refusal != nil {
		event.Kind, event.Tool, event.Decision, event.Detail = audit.CallRefused, "git.sign", policy.Refuse, refusal.Error()
	}
	return r.Door.DB.Record(ctx, event)
}
