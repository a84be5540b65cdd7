package codex

import (
	"context"
	"encoding/json"
	"net/http"
)

// Kind says what an Event tells.
type Kind string

// The kinds. All but Refused are the server's own names.
const (
	TurnStarted   Kind = "turn/started"
	TurnCompleted Kind = "turn/completed"
	ItemStarted   Kind = "item/started"
	ItemCompleted Kind = "item/completed"
	Refused       Kind = "refused" // The server asked for something that this client does not implement.
)

// Event is a step of the turn, without its content.
type Event struct {
	Kind           Kind
	Turn           string
	Item, ItemType string
	Status         string // Of the turn, or of the item.
	Method         string // Of the request that was refused.
}

type turnNews struct {
	ThreadID string
	Turn     struct {
		ID, Status string
		Error      struct {
			Message string
			Info    json.RawMessage `json:"codexErrorInfo"`
		}
	}
}

type itemNews struct {
	ThreadID string
	Item     struct {
		ID, Type, Status, Text string
		Changes                []change
	}
}

func (s *session) notice(m incoming) error {
	switch kind := Kind(m.Method); kind {
	case TurnStarted, TurnCompleted:
		return s.noticeTurn(kind, m.Params)
	case ItemStarted, ItemCompleted:
		return s.noticeItem(kind, m.Params)
	case "serverRequest/resolved":
		news, err := decode[struct{ RequestID json.RawMessage }](m.Params)
		if withdraw, waits := s.withdraw.Load(string(news.RequestID)); waits {
			withdraw.(context.CancelFunc)()
		}
		return err
	default:
		return nil
	}
}

func (s *session) noticeTurn(kind Kind, params json.RawMessage) error {
	news, err := decode[turnNews](params)
	if err != nil || news.ThreadID != s.thread { // A sub-agent has a thread of its own.
		return err
	}
	turn := news.Turn
	if kind == TurnCompleted {
		s.ended, s.outcome.Completed = true, turn.Status == "completed"
		s.outcome.Error, s.outcome.Unauthorized = turn.Error.Message, unauthorized(turn.Error.Info)
	}
	return s.owner.Observe(Event{Kind: kind, Turn: turn.ID, Status: turn.Status})
}

// unauthorized reads an error's info, which is a name, or a name with an HTTP status below it.
func unauthorized(info json.RawMessage) bool {
	causes, _ := decode[map[string]struct{ HTTPStatusCode int }](info)
	for _, cause := range causes {
		if cause.HTTPStatusCode == http.StatusUnauthorized {
			return true
		}
	}
	return string(info) == `"unauthorized"`
}

func (s *session) noticeItem(kind Kind, params json.RawMessage) error {
	news, err := decode[itemNews](params)
	if err != nil {
		return err
	}
	item, key := news.Item, itemKey{news.ThreadID, news.Item.ID}
	if delete(s.changes, key); kind == ItemStarted && item.Type == "fileChange" && len(s.changes) < maxWaiting {
		s.changes[key] = item.Changes
	}
	if news.ThreadID != s.thread {
		return nil
	}
	if kind == ItemCompleted && item.Type == "agentMessage" {
		s.outcome.Answer = item.Text
	}
	return s.owner.Observe(Event{Kind: kind, Item: item.ID, ItemType: item.Type, Status: item.Status})
}
