package run

import (
	"context"

	"porta/internal/agent"
	"porta/internal/audit"
)

func (r *run) addAgent(context.Context) error {
	progress := &work{out: r.Stderr}
	done := progress.show("searching your agent's settings for secrets")
	setup, err := agent.Prepare(agent.Run{
		State: r.Workspace.State, Config: r.Config, Command: r.Command, Dir: r.Dir,
		Copied: func(bytes int64) { progress.Files.Add(1); progress.Bytes.Add(bytes) },
	}, r.home(), r.apis)
	if done(); err != nil {
		return err
	}
	r.apis = setup.APIs
	r.add(setup.Layer)
	r.atEnd(func(context.Context) error { return setup.Close() })
	for _, omitted := range setup.LeftOut {
		r.note(audit.Event{Kind: audit.RunNotice, Rule: audit.Routine, Subject: omitted.Path, Detail: "left out of " + omitted.Path + ": " + omitted.What})
	}
	return nil
}
