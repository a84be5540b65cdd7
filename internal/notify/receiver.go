package notify

import (
	"context"
	"fmt"
	"strings"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/outside"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/store"
)

// Receiver is one [[notify]] of a configuration.
type Receiver struct {
	DB     *store.DB
	Config *config.Config
	config.Notify
}

// Send makes one attempt to hand over a message. Its error holds no secret, and no URL's path.
func (r Receiver) Send(ctx context.Context, m store.Message) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	pages, err := Pages(ctx, r.DB, r.Config)
	if err != nil {
		return err
	}
	m.Notice.Link = pages + pageOf(m.Notice)
	switch {
	case r.Webhook.Host != "":
		return r.postWebhook(ctx, m)
	case r.Ntfy.Host != "":
		return r.postNtfy(ctx, m)
	default:
		return r.sendMail(ctx, m)
	}
}

// secret returns the receiver's own secret, or "" if it names none.
func (r Receiver) secret(ctx context.Context) (string, error) {
	if !r.Secret.Named() {
		return "", nil
	}
	return outside.Secret(ctx, r.Config, r.Secret)
}

// words puts a notice for a person: a title of one line, and a few lines more. It may pass through
// a stranger's server to a locked screen, so of a request or a run it gives only the id and the link.
func words(n audit.Notice) (title, body string) {
	var facts [][2]string
	next := "porta show " + n.Request
	switch n.Topic {
	case audit.OnRequestWaiting:
		title = fmt.Sprintf("request %s is waiting for %s", n.Request, request.Whom(n.Approver))
	case audit.OnRequestEnded:
		title = fmt.Sprintf("request %s has ended: %s", n.Request, n.State)
	case audit.OnRunEnded:
		title, next, facts = fmt.Sprintf("run %s has ended: %s", n.Run, n.Detail), "porta report "+n.Run, [][2]string{{"ceiling", n.Ceiling}}
	case audit.OnAlert:
		title, next = "alert: "+n.Detail, "porta log --trace "+n.TraceID
		facts = [][2]string{{"account", n.Account}, {"subject", n.Subject}, {"workspace", n.Workspace}}
	default:
		title, next = n.Detail, ""
	}
	title = "porta: " + render.Line(title)
	lines := []string{title, n.Link, "", "event: " + string(n.Topic)}
	for _, fact := range append(facts, [2]string{"see", next}) {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+render.Line(fact[1]))
		}
	}
	return title, strings.Join(lines, "\n") + "\n"
}
