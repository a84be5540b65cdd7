package web

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"porta/internal/apiwrite"
	"porta/internal/config"
	"porta/internal/library"
	"porta/internal/permit"
	"porta/internal/planted"
	"porta/internal/policy"
	"porta/internal/push"
	"porta/internal/request"
	"porta/internal/web/ui"
)

// summary is a request, with the few words by which a person tells it from others.
type summary struct {
	*request.Request
	// Found are the warnings in its evidence, and Notice one about where it goes, if they have been looked for.
	Found  []string
	Notice *ui.Message
}

// A badge is a label, in one of the stylesheet's tones.
type badge struct {
	Label      ui.Message
	Icon, Tone string
}

// Path returns that of its page.
func (s summary) Path() string { return "/requests/" + s.ID }

// Flags returns the start of its first few warnings.
func (s summary) Flags() (flags few[string]) {
	const shown, characters = 2, 400
	all := slices.Concat(s.Cautions(), s.Found)
	for _, warning := range all[:min(len(all), shown)] {
		flags.Items = append(flags.Items, some([]string{warning}, "", characters))
	}
	flags.More = len(all) - len(flags.Items)
	return flags
}

// HasOwnFields reports whether porta, and no tool's author, has named its fields.
func (s summary) HasOwnFields() bool { return s.Tool == push.ToolName || library.Owns(s.Tool) }

// IsQuestion reports whether it is answered, not approved.
func (s summary) IsQuestion() bool { return s.Tool == config.QuestionTool }

// Kind says what sort of thing it is.
func (s summary) Kind() badge {
	kind := badge{Label: ui.Msg("Tool call"), Icon: "bolt"}
	switch {
	case s.IsQuestion():
		kind = badge{ui.Msg("Question"), "question", "info"}
	case s.Tool == push.ToolName:
		kind = badge{Label: ui.Msg("Push"), Icon: "branch"}
	case s.Tool == planted.FilesTool, s.Tool == planted.RemotesTool:
		kind = badge{Label: ui.Msg("Left by a run"), Icon: "terminal"}
	case permit.Owns(s.Tool):
		kind = badge{Label: ui.Msg("Codex approval"), Icon: "terminal"}
	case apiwrite.Owns(s.Tool):
		kind = badge{Label: ui.Msg("API call"), Icon: "globe"}
	case library.Owns(s.Tool):
		kind = badge{Label: ui.Msg("Documents"), Icon: "document"}
	case s.IsMail():
		kind = badge{Label: ui.Msg("Mail"), Icon: "mail"}
	}
	if s.Effect == policy.Delete {
		kind.Tone = "bad"
	}
	return kind
}

// Stakes says whether it can be taken back.
func (s summary) Stakes() badge {
	switch s.Effect {
	case policy.Read:
		return badge{ui.Msg("Only reads"), "search", "good"}
	case policy.Write:
		return badge{ui.Msg("Can be taken back"), "undo", "good"}
	case policy.Delete:
		return badge{ui.Msg("Deletes for good"), "trash", "bad"}
	default:
		return badge{ui.Msg("Cannot be taken back"), "warning", "warn"}
	}
}

// Standing says where it is in its life.
func (s summary) Standing() badge {
	switch s.State {
	case request.Waiting:
		return badge{ui.Msg("Waiting"), "clock", "info"}
	case request.Approved:
		return badge{ui.Msg("Approved, not done"), "clock", "info"}
	case request.Running:
		return badge{ui.Msg("Running"), "clock", "info"}
	case request.Done:
		if s.IsQuestion() {
			return badge{ui.Msg("Replied to"), "check", "good"}
		}
		return badge{ui.Msg("Done"), "check", "good"}
	case request.Denied:
		return badge{ui.Msg("Denied"), "cross", ""}
	case request.Expired:
		return badge{ui.Msg("Expired"), "clock", ""}
	case request.Cancelled:
		return badge{ui.Msg("Cancelled"), "cross", ""}
	case request.Failed:
		return badge{ui.Msg("Failed"), "cross", "bad"}
	default:
		return badge{ui.Msg("Outcome unknown"), "warning", "warn"}
	}
}

// ref returns the ref of a push, or "".
func (s summary) ref() string {
	if s.Tool != push.ToolName || s.Fields == nil {
		return ""
	}
	return s.Fields[0].Value
}

// particulars returns what tells it from others with the same sentence.
func (s summary) particulars() (parts []string) {
	switch {
	case s.IsMail():
		return []string{strings.Join(s.Recipients(), ", "), s.Mail(request.Subject)[0]}
	case s.ref() != "":
		return []string{s.ref()}
	case s.IsQuestion() && s.Fields != nil:
		return []string{strings.Join(strings.Fields(s.Fields[0].Value), " ")}
	}
	for _, f := range s.Fields {
		line, _, _ := strings.Cut(f.Value, "\n")
		if _, err := strconv.ParseFloat(line, 64); line != "" && f.Name != "headers" && (f.Quoted || err == nil) {
			parts = append(parts, strings.TrimPrefix(f.Name, "body.")+": "+line)
		}
	}
	if parts == nil {
		for _, f := range s.Files {
			parts = append(parts, path.Base(f.Name))
		}
	}
	return slices.Compact(parts)
}

// Gist returns the start of its particulars, which may be the agent's words.
func (s summary) Gist() string { return some(s.particulars(), " · ", 100) }

// some returns the first characters of a list that is shown whole elsewhere.
func some(items []string, separator string, characters int) string {
	list := strings.Join(items, separator)
	for i := range list {
		if characters--; characters < 0 {
			return list[:i] + "…"
		}
	}
	return list
}
