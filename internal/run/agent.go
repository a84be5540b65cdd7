package run

import (
	"context"

	"porta/internal/agent"
	"porta/internal/audit"
)

func (r *run) addAgent(context.Context) error {
	setup, err := agent.Prepare(agent.Run{State: r.Workspace.State, Config: r.Config, Command: r.Command, Dir: r.Dir}, r.home(), r.apis)
	if err != nil {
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
