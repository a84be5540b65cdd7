package gateway

import (
	"errors"
	"net/http"

	"porta/internal/audit"
	"porta/internal/httpguard"
	"porta/internal/library"
	"porta/internal/reply"
	"porta/internal/token"
)

func (g *gateway) replyRoutes() []route {
	return []route{takes(route{
		pattern: "POST /v1/conversations/{id}/replies", name: "renderReply", roles: []token.Role{token.App},
		summary:  "Make the model's reply safe to show.",
		problems: map[int]string{http.StatusNotFound: noConversation},
	}, g.renderReply)}
}

type modelReply struct {
	Text string `json:"text" jsonschema:"Markdown, as the model wrote it."`
}

type safeReply struct {
	HTML     string `json:"html" jsonschema:"A fragment for the body of a page."`
	Text     string `json:"text" jsonschema:"Plain text for a chat app, mail or SMS. It is not escaped for HTML."`
	Withheld bool   `json:"withheld,omitempty" jsonschema:"The reply held a canary that this profile may not read, and a notice stands in its place."`
	TraceID  string `json:"trace_id"`
}

func (g *gateway) renderReply(x *exchange, body modelReply) (safe safeReply, err error) {
	c, err := g.ownConversation(x)
	if err != nil {
		return safe, err
	}
	gen := g.holdLatest(x.ctx)
	defer gen.release()
	shown, err := reply.Render(body.Text, gen.Config.Output.Links)
	if err != nil {
		return safe, httpguard.Refuse(http.StatusRequestEntityTooLarge, "%v", err)
	}
	if len(gen.Config.Canaries) > 0 {
		words, _ := reply.Render(body.Text, nil) // Markup may divide a canary that the reader sees whole.
		err = library.Withhold(x.ctx, g.db, gen.Config, c.Caller, x.trace, body.Text+"\n"+words.Text)
	}
	if safe.Withheld = errors.Is(err, library.ErrWithheld); safe.Withheld {
		body.Text = c.Language.Choose("This reply was withheld.", "Esta resposta foi retida.")
		shown, err = reply.Render(body.Text, nil)
	}
	if err != nil {
		return safe, err
	}
	safe.HTML, safe.Text, safe.TraceID = shown.HTML, shown.Text, x.trace
	return safe, g.logMessage(x, gen, c, audit.ReplyShown, body.Text)
}
