package mcp

import (
	"context"
	"crypto/rand"
	"time"
)

// A stateless client cannot be sent a request. It is told that input is required,
// and repeats its own with the answers. The work waits here in between, so that
// to a Service it is one request: decided, counted and executed once.

const (
	parkedState = "parked:"
	maxParked   = 10 * time.Minute
)

// parked is a request that outlives the rounds in which its client answers.
type parked struct {
	method, subject string
	cancel          context.CancelFunc
	over            <-chan struct{}

	told    chan *Message
	asked   chan Object
	answers chan Object
	done    chan struct{}
	result  Object
	err     error
}

func (p *parked) tell(m *Message) {
	select {
	case p.told <- m:
	case <-p.over:
	}
}

func (p *parked) ask(ctx context.Context, questions Object) (Object, error) {
	select {
	case p.asked <- questions:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case answers := <-p.answers:
		return answers, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (r *Request) subject() string { return r.Params.Text("name") + " " + r.Params.Text("uri") }

func (r *Request) takesRounds() bool {
	return r.Method == "tools/call" || r.Method == "prompts/get" || r.Method == "resources/read"
}

func (x *exchange) answerInRounds(ctx context.Context, r *Request) (Object, error) {
	if r.resumes() {
		return x.resume(ctx, r, r.Params.Text("requestState"))
	}
	if len(r.Capabilities.Only("elicitation", "sampling", "roots")) == 0 {
		return x.service.Handle(ctx, r)
	}
	work, end, err := x.begin(context.WithoutCancel(ctx), Quote(rand.Text()))
	if err != nil {
		return nil, err
	}
	work, cancel := context.WithCancel(work)
	p := &parked{
		method: r.Method, subject: r.subject(), cancel: cancel, over: work.Done(),
		told: make(chan *Message), asked: make(chan Object), answers: make(chan Object, 1), done: make(chan struct{}),
	}
	first := *r
	first.client = p
	go func() {
		defer end()
		defer close(p.done)
		p.result, p.err = x.service.Handle(work, &first)
	}()
	return x.attend(ctx, r, p)
}

func (x *exchange) resume(ctx context.Context, r *Request, state string) (Object, error) {
	answers := r.Params.Object("inputResponses")
	if answers == nil && r.Params.Get("inputResponses") != nil {
		return nil, Errorf(CodeInvalidParams, "inputResponses must be an object, with each key once")
	}
	p := x.unpark(state, func(p *parked) bool { return p.method == r.Method && p.subject == r.subject() })
	if p == nil {
		return nil, BadState()
	}
	select {
	case p.answers <- answers:
	default: // It gave up on an earlier question.
	}
	return x.attend(ctx, r, p)
}

// BadState returns the error for a requestState that porta did not give, or no longer honours.
func BadState() error {
	return Errorf(CodeInvalidParams, "the requestState is not this request's, or has been used or has lapsed")
}

func (x *exchange) unpark(state string, fits func(*parked) bool) *parked {
	k := key{party: x.service.Party(), id: state}
	x.mu.Lock()
	defer x.mu.Unlock()
	p := x.parked[k]
	if p == nil || !fits(p) {
		return nil
	}
	delete(x.parked, k)
	return p
}

// attend is one round: it lasts until the work is done or has a question.
func (x *exchange) attend(ctx context.Context, r *Request, p *parked) (Object, error) {
	for {
		select {
		case m := <-p.told:
			if m.Params.Get("progressToken") != nil {
				r.Progress(m.Params) // Each round has its own token.
			} else {
				x.send(m)
			}
		case questions := <-p.asked:
			state := parkedState + rand.Text()
			x.mu.Lock()
			put(&x.parked, key{party: x.service.Party(), id: state}, p)
			x.mu.Unlock()
			time.AfterFunc(maxParked, func() {
				if p := x.unpark(state, func(*parked) bool { return true }); p != nil {
					p.cancel()
				}
			})
			return InputRequired(questions, state), nil
		case <-p.done:
			return p.result, p.err
		case <-ctx.Done():
			p.cancel()
			<-p.done
			return p.result, p.err
		}
	}
}
