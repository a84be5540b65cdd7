package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// recountEvery is how often a question that waits looks for replicas that have gone.
const recountEvery = 250 * time.Millisecond

// Peers is the other replicas of a gateway, which can be asked about what they hold in memory.
type Peers struct {
	mailbox *mailbox
	ctx     context.Context // Of answering.
	stop    context.CancelFunc

	topics sync.Map // An answerer for each.
	asking sync.Map // A chan letter for each open question.
}

type answerer func(ctx context.Context, question json.RawMessage) (answer any)

// A letter is a question, if it has a topic, or else the answer to the one with its id.
type letter struct {
	ID    string
	From  address
	Topic string
	Body  json.RawMessage
}

// Join makes this process a replica, until Leave. From now on it waits only so long for the database.
func (db *DB) Join(ctx context.Context) (p *Peers, err error) {
	db.pg.impatient.Store(true)
	p = &Peers{mailbox: &mailbox{db: db}}
	p.ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := p.mailbox.open(ctx, p.receive); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// Leave ends the answers that are under way.
func (p *Peers) Leave() {
	p.stop()
	p.mailbox.standing.close()
}

// Topic is one kind of question.
type Topic[Question, Answer any] struct {
	peers *Peers
	name  string
}

// NewTopic has this replica answer a kind of question. It answers many at once.
func NewTopic[Question, Answer any](p *Peers, name string, answer func(context.Context, Question) Answer) Topic[Question, Answer] {
	p.topics.Store(name, answerer(func(ctx context.Context, body json.RawMessage) any {
		var question Question
		if json.Unmarshal(body, &question) != nil {
			return nil
		}
		return answer(ctx, question)
	}))
	return Topic[Question, Answer]{p, name}
}

// Ask waits until every other replica has answered or gone. With an error, it returns the answers so far.
func (t Topic[Question, Answer]) Ask(ctx context.Context, question Question) (answers []Answer, err error) {
	p := t.peers
	if err := p.mailbox.standing.await(ctx); err != nil {
		return nil, err
	}
	self := p.mailbox.self()
	awaited, err := p.mailbox.all(ctx)
	if awaited = slices.DeleteFunc(awaited, func(a address) bool { return a == self }); len(awaited) == 0 {
		return nil, err
	}
	id, replies := rand.Text(), make(chan letter, len(awaited))
	p.asking.Store(id, replies)
	defer p.asking.Delete(id)
	for err = p.send(ctx, letter{ID: id, From: self, Topic: t.name}, question, awaited...); err == nil && len(awaited) > 0; {
		select {
		case reply := <-replies:
			var answer Answer
			if err = json.Unmarshal(reply.Body, &answer); err == nil {
				answers, awaited = append(answers, answer), slices.DeleteFunc(awaited, func(a address) bool { return a == reply.From })
			}
		case <-time.After(recountEvery):
			var open []address
			if open, err = p.mailbox.all(ctx); err == nil && !slices.Contains(open, self) {
				err = errCutOff
			}
			awaited = slices.DeleteFunc(awaited, func(a address) bool { return !slices.Contains(open, a) })
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return answers, err
}

func (p *Peers) send(ctx context.Context, l letter, body any, to ...address) (err error) {
	if l.Body, err = verbatim(body); err != nil {
		return err
	}
	message, err := verbatim(l)
	if err != nil {
		return err
	}
	return p.mailbox.send(ctx, message, to...)
}

// verbatim leaves the raw JSON within a value unescaped.
func verbatim(value any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return encoded.Bytes(), err
}

func (p *Peers) receive(message []byte, at address) {
	var l letter
	if json.Unmarshal(message, &l) != nil {
		return
	}
	if l.Topic == "" {
		if replies, asked := p.asking.Load(l.ID); asked {
			replies.(chan letter) <- l // It has room for one from each who was asked.
		}
		return
	}
	var answer any // An empty one, if the topic is that of another version of porta.
	if answering, known := p.topics.Load(l.Topic); known {
		answer = answering.(answerer)(p.ctx, l.Body)
	}
	if p.send(p.ctx, letter{ID: l.ID, From: at}, answer, l.From) != nil {
		p.mailbox.moving.Store(true) // Whoever asked waits for as long as this address is open.
	}
}
