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

// words puts a notice for a person: a title of one line, and a few lines more.
func words(n audit.Notice) (title, body string) {
	switch n.Topic {
	case audit.OnAlert:
		title = "alert: " + n.Detail
	case audit.OnRequestWaiting:
		title = fmt.Sprintf("request %s (%s) is waiting for %s", n.Request, n.Tool, request.Whom(n.Approver))
	case audit.OnRequestEnded:
		title = fmt.Sprintf("request %s (%s) has ended: %s", n.Request, n.Tool, n.State)
	case audit.OnRunEnded:
		title = fmt.Sprintf("run %s has ended: %s", n.Run, n.Detail)
	default:
		title = n.Detail
	}
	title = "porta: " + render.Line(title)
	next := "porta log --trace " + n.TraceID
	if n.Request != "" {
		next = "porta show " + n.Request
	} else if n.Run != "" {
		next = "porta report " + n.Run
	}
	lines := []string{title, ""}
	for _, fact := range [][2]string{
		{"event", string(n.Topic)}, {"account", n.Account}, {"subject", n.Subject}, {"ceiling", n.Ceiling}, {"workspace", n.Workspace}, {"see", next},
	} {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+render.Line(fact[1]))
		}
	}
	return title, strings.Join(lines, "\n") + "\n"
}
