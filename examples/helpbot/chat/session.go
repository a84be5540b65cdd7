package chat

import (
	"context"
	"html/template"
	"log"
	"net/http"
	"sync"
)

// session is one browser's chat, in one language.
type session struct {
	sync.Mutex
	*Page
	words        *words
	conversation *conversation // nil until the customer first writes.
	messages     []Message     // As the model sees it.
	lines        []line        // As the customer does.
	trouble      string        // Shown once.
}

// line is what the customer said, or the assistant's reply, or the outcome of an answered request.
type line struct {
	Said     string
	Reply    template.HTML
	Answered *request
}

func (s *session) say(ctx context.Context, said string) error {
	if s.conversation == nil {
		opened, err := s.porta.open(ctx, s.account, s.words.Tag)
		if err != nil {
			return err
		}
		s.conversation, s.messages = opened, []Message{{Role: "system", Content: s.words.Prompt}}
	}
	if err := s.conversation.startTurn(ctx, said); err != nil {
		return err
	}
	s.lines = append(s.lines, line{Said: said})
	messages, err := converse(ctx, s.model, s.conversation, append(s.messages, Message{Role: "user", Content: said}))
	if err != nil {
		return err
	}
	s.messages = messages
	reply, err := s.conversation.safe(ctx, messages[len(messages)-1].Content)
	if err == nil {
		s.lines = append(s.lines, line{Reply: reply})
	}
	return err
}

func (s *session) answer(ctx context.Context, id, hash string, yes bool) error {
	if s.conversation == nil {
		s.trouble = s.words.Ended
		return nil
	}
	answered, err := s.conversation.answer(ctx, id, hash, yes)
	if err != nil {
		return err
	}
	s.lines = append(s.lines, line{Answered: &answered})
	outcome, err := s.conversation.outcome(ctx, id)
	if err == nil {
		s.messages = append(s.messages, Message{Role: "user", Content: "The outcome of request " + id + ": " + outcome.text()})
	}
	return err
}

// question returns the oldest request that waits for the customer, or nil.
func (s *session) question(ctx context.Context) *request {
	if s.conversation == nil {
		return nil
	}
	waiting, err := s.conversation.waiting(ctx)
	if s.tell(err); len(waiting) == 0 {
		return nil
	}
	return &waiting[0]
}

// tell puts an error, if there is one, in words for the customer.
func (s *session) tell(err error) {
	switch status := statusOf(err); {
	case err == nil:
	case status == http.StatusRequestEntityTooLarge:
		s.trouble = s.words.TooLong
	case status == http.StatusTooManyRequests:
		s.trouble = s.words.TooFast
	case s.conversation != nil && (status == http.StatusUnauthorized || status == http.StatusNotFound):
		s.trouble, s.conversation = s.words.Ended, nil
	default:
		s.trouble = s.words.OutOfOrder
		log.Print(err)
	}
}
