package door

import (
	"context"
	"errors"
	"fmt"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/store"
)

// Execute spends a request's approval and has its effect. With a nil error the
// request has ended: done, failed or unknown. However many processes try, and
// whenever one dies, the effect starts at most once.
func (d *Door) Execute(ctx context.Context, id string) (*request.Request, error) {
	r, err := d.load(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.State != request.Approved {
		return nil, &StateError{r}
	}
	if r.ApprovedHash != r.Hash {
		return nil, d.cancel(ctx, r, altered)
	}
	tool, err := d.ready(ctx, r)
	if err != nil {
		return nil, err
	}
	return r, d.spend(ctx, tool, r)
}

// Check reports whether r could be approved and, if atOnce, executed now, so that nobody is asked in vain.
func (d *Door) Check(ctx context.Context, r *request.Request, atOnce bool) error {
	if err := d.DB.LoadFiles(ctx, r); err != nil {
		return err
	}
	check := d.recheck
	if atOnce {
		check = d.ready
	}
	_, err := check(ctx, r)
	return err
}

const altered = "it was altered after it was made"

func (d *Door) find(ctx context.Context, r *request.Request) (Tool, error) {
	if r.Tool == config.QuestionTool {
		return question{}, nil
	}
	if err := d.Catalog.InForce(r.Caller); err != nil {
		return nil, err
	}
	return d.Catalog.Find(ctx, r.Call)
}

// recheck decides r again, under today's rules. It cancels r as stale unless the person would see the very same thing.
func (d *Door) recheck(ctx context.Context, r *request.Request) (Tool, error) {
	if !r.Intact() {
		return nil, d.cancel(ctx, r, altered)
	}
	if r.Tool == config.QuestionTool {
		return nil, notAnAction(r.ID)
	}
	tool, err := d.find(ctx, r)
	if errors.Is(err, ErrNoTool) {
		return nil, d.cancel(ctx, r, "it is stale: its tool is no longer configured")
	}
	if err != nil {
		return nil, err
	}
	switch j, refusal := judge(ctx, tool, r.Call); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case refusal != nil:
		return nil, d.cancel(ctx, r, "it is stale: "+refusal.Err.Error())
	case request.Digest(j.frozen) != r.Hash:
		return nil, d.cancel(ctx, r, "it is stale: what would happen has changed since it was made")
	}
	return tool, nil
}

// ready is recheck, and then whatever may yet be mended without ending the request.
func (d *Door) ready(ctx context.Context, r *request.Request) (Tool, error) {
	tool, err := d.recheck(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.After != "" {
		open := []request.State{request.Waiting, request.Approved, request.Running}
		for first, err := range d.DB.Requests(ctx, store.RequestFilter{Workspace: r.Caller.Workspace, Key: r.After, States: open}) {
			if err != nil {
				return nil, err
			}
			return nil, hint.With(fmt.Errorf("request %s waits for request %s", r.ID, first.ID),
				"answer that one first: `porta approve %s`", first.ID)
		}
	}
	if preparer, ok := tool.(Preparer); ok {
		return tool, preparer.Prepare(ctx, r)
	}
	return tool, nil
}

func (d *Door) cancel(ctx context.Context, r *request.Request, reason string) error {
	if err := d.move(ctx, r, change{to: request.Cancelled, reason: reason}); err != nil {
		return err
	}
	return &StateError{r}
}

// spend marks r as running, durably, and only then lets its effect start.
func (d *Door) spend(ctx context.Context, tool Tool, r *request.Request) error {
	alive, err := d.showAlive()
	if err != nil {
		return err
	}
	defer alive.release()
	r.Executor = alive.name
	if err := d.move(ctx, r, change{to: request.Running}); err != nil {
		return err
	}
	end := execute(ctx, tool, r)
	if err := d.move(context.WithoutCancel(ctx), r, end); err != nil {
		return fmt.Errorf("request %s ended as %s, but that could not be recorded: %w", r.ID, end.to, err)
	}
	return nil
}

func execute(ctx context.Context, tool Tool, r *request.Request) change {
	output, err := tool.Execute(ctx, r)
	if len(output) > MaxOutput {
		output = fmt.Appendf(output[:MaxOutput:MaxOutput], "\n[porta kept only the first %d MiB of the output]\n", MaxOutput>>20)
	}
	switch {
	case err == nil:
		return change{to: request.Done, result: output}
	case errors.Is(err, ErrUnknown) || ctx.Err() != nil:
		return change{to: request.Unknown, result: output, reason: err.Error()}
	default:
		return change{to: request.Failed, result: output, reason: err.Error()}
	}
}
