package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"porta/internal/request"
)

const (
	// peersKey names a key that exists once a database has been served.
	peersKey = "peers"
	// noticeBytes fits in one NOTIFY. A longer message is several, which one transaction keeps together.
	noticeBytes = 7900
	// recountEvery is how often a question that waits looks for replicas that have gone.
	recountEvery = 250 * time.Millisecond
)

// Peers is the other replicas of a gateway, which can be asked about what they hold in memory.
// Questions and answers pass through PostgreSQL sealed, and are stored in no table.
type Peers struct {
	db       *DB
	channel  string
	standing *standing
	ctx      context.Context // Of answering.
	stop     context.CancelFunc
	partial  strings.Builder

	topics sync.Map // A func(context.Context, json.RawMessage) (any, error) for each.
	asking sync.Map // A chan letter for each open question.
}

// A letter is a question, if it has a topic, or else an answer. From is the sender's standing connection.
type letter struct {
	ID    string
	From  uint32
	Topic string
	Body  json.RawMessage
}

// channel is not that of another schema, though PostgreSQL's channels span them.
func (db *DB) channel(ctx context.Context) (string, error) {
	key, err := db.Key(ctx, peersKey)
	return "porta_" + request.Digest(key)[:24], err
}

// Join makes this process a replica, until Leave. From now on it waits only so long for the database.
func (db *DB) Join(ctx context.Context) (*Peers, error) {
	channel, err := db.channel(ctx)
	if err != nil {
		return nil, err
	}
	db.pg.impatient.Store(true)
	p := &Peers{db: db, channel: channel}
	p.ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	heard := make(chan struct{})
	p.standing = db.pg.stand(`LISTEN `+channel+`; SET application_name = '`+channel+`'`, func(notice string) { <-heard; p.hear(notice) })
	close(heard)
	if err := p.standing.await(ctx); err != nil {
		p.Leave()
		return nil, err
	}
	return p, nil
}

// Leave ends the answers that are under way.
func (p *Peers) Leave() {
	p.stop()
	p.standing.close()
}

// replicas returns the standing connections of those that listen.
func (db *DB) replicas(ctx context.Context, channel string) ([]uint32, error) {
	return Collect(each(ctx, db.Queries, column[uint32], `SELECT pid FROM pg_stat_activity WHERE application_name = $1`, channel))
}

// Topic is one kind of question.
type Topic[Question, Answer any] struct {
	peers *Peers
	name  string
}

// NewTopic has this replica answer a kind of question. It answers many at once.
func NewTopic[Question, Answer any](p *Peers, name string, answer func(context.Context, Question) Answer) Topic[Question, Answer] {
	p.topics.Store(name, func(ctx context.Context, body json.RawMessage) (any, error) {
		var question Question
		if err := json.Unmarshal(body, &question); err != nil {
			return nil, err
		}
		return answer(ctx, question), nil
	})
	return Topic[Question, Answer]{p, name}
}

// Ask waits until every other replica has answered or gone. With an error, it returns the answers so far.
func (t Topic[Question, Answer]) Ask(ctx context.Context, question Question) (answers []Answer, err error) {
	p := t.peers
	if err := p.standing.await(ctx); err != nil {
		return nil, err
	}
	self := p.standing.pid.Load()
	awaited, err := p.db.replicas(ctx, p.channel)
	if awaited = slices.DeleteFunc(awaited, func(pid uint32) bool { return pid == self }); len(awaited) == 0 {
		return nil, err
	}
	id, replies := rand.Text(), make(chan letter, 2*len(awaited)) // Some may join meanwhile.
	p.asking.Store(id, replies)
	defer p.asking.Delete(id)
	for err = p.send(ctx, letter{ID: id, From: self, Topic: t.name}, question); err == nil && len(awaited) > 0; {
		select {
		case reply := <-replies:
			var answer Answer
			if err = json.Unmarshal(reply.Body, &answer); err == nil {
				answers, awaited = append(answers, answer), slices.DeleteFunc(awaited, func(pid uint32) bool { return pid == reply.From })
			}
		case <-time.After(recountEvery):
			var live []uint32
			if live, err = p.db.replicas(ctx, p.channel); err == nil && p.standing.pid.Load() != self {
				err = errCutOff
			}
			awaited = slices.DeleteFunc(awaited, func(pid uint32) bool { return !slices.Contains(live, pid) })
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return answers, err
}

func (p *Peers) send(ctx context.Context, l letter, body any) (err error) {
	if l.Body, err = verbatim(body); err != nil {
		return err
	}
	plain, err := verbatim(l)
	if err != nil {
		return err
	}
	sealed, err := p.db.seal(ctx, plain)
	if err != nil {
		return err
	}
	// The first notice starts with '<', and the last ends with '>'.
	var notices []string
	for part := range slices.Chunk([]byte("<"+base64.StdEncoding.EncodeToString(sealed)+">"), noticeBytes) {
		notices = append(notices, string(part))
	}
	_, err = p.db.pool.ExecContext(ctx, `SELECT pg_notify($1, notice) FROM `+withoutFlush+`, unnest(string_to_array($2, ' ')) AS notice`,
		p.channel, strings.Join(notices, " "))
	return err
}

// withoutFlush, among a statement's sources, lets it commit before the disk has it.
const withoutFlush = `set_config('synchronous_commit', 'off', true)`

// verbatim leaves the raw JSON within a value unescaped.
func verbatim(value any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return encoded.Bytes(), err
}

// hear ignores whatever was not sealed with the database's key.
func (p *Peers) hear(notice string) {
	notice, starts := strings.CutPrefix(notice, "<")
	if starts {
		p.partial.Reset()
	}
	notice, ends := strings.CutSuffix(notice, ">")
	if p.partial.WriteString(notice); !ends {
		return
	}
	whole := p.partial.String()
	p.partial.Reset()
	go func() {
		var l letter
		sealed, malformed := base64.StdEncoding.DecodeString(whole)
		plain, foreign := p.db.unseal(p.ctx, sealed)
		if errors.Join(malformed, foreign, json.Unmarshal(plain, &l)) == nil {
			p.take(l)
		}
	}()
}

func (p *Peers) take(l letter) {
	self := p.standing.pid.Load()
	if replies, asked := p.asking.Load(l.ID); l.Topic == "" && asked {
		select {
		case replies.(chan letter) <- l:
		default:
		}
	}
	if l.Topic == "" || l.From == self {
		return
	}
	var answer any // An empty one, if the topic is that of another version of porta.
	if answering, known := p.topics.Load(l.Topic); known {
		answer, _ = answering.(func(context.Context, json.RawMessage) (any, error))(p.ctx, l.Body)
	}
	_ = p.send(p.ctx, letter{ID: l.ID, From: self}, answer) // Whoever asked waits only so long.
}
