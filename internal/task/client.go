package task

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"porta/internal/render"
)

// ErrUnpaired says that the relay does not know the worker's token.
var ErrUnpaired = errors.New("the relay does not accept this worker's token")

// Client is a worker's end of the protocol. It follows no redirect, checks what
// it is told, and never retries. After any error the same message may be sent again.
type Client struct {
	Relay string // Such as "https://relay.example.com".
	Token string
}

// Announce tells the relay of the worker, and so tries the token.
func (c Client) Announce(ctx context.Context, s Status) error {
	_, err := exchange[Welcome](ctx, c, StatusPath, s)
	return err
}

// Claim waits up to Hold for a task, and returns nil if none comes.
func (c Client) Claim(ctx context.Context, claim Claim) (*Assignment, error) {
	offer, err := exchange[Offer](ctx, c, ClaimPath, claim)
	return offer.Task, err
}

// Renew keeps a lease, and waits up to Hold to hear that the task must stop.
func (c Client) Renew(ctx context.Context, r Renewal) (stop bool, err error) {
	standing, err := exchange[Standing](ctx, c, RenewPath, r)
	return standing.Stop, err
}

// Report delivers a batch. Only when it returns nil may the reports leave the outbox.
func (c Client) Report(ctx context.Context, b Batch) error {
	receipt, err := exchange[Receipt](ctx, c, ReportPath, b)
	if err == nil && receipt.Through != b.Reports[len(b.Reports)-1].Seq {
		return errors.New("the relay's receipt is for other reports")
	}
	return err
}

// Message is a body in either direction.
type Message interface{ Check() error }

func exchange[Reply Message](ctx context.Context, c Client, path string, m Message) (none Reply, err error) {
	if err := m.Check(); err != nil {
		return none, err
	}
	body, err := c.post(ctx, path, m)
	if err != nil {
		return none, err
	}
	var reply Reply
	if err = jsonv2.Unmarshal(body, &reply, jsonv2.RejectUnknownMembers(true)); err == nil {
		err = reply.Check()
	}
	if err != nil {
		return none, fmt.Errorf("the relay's reply is refused: %s", render.Excerpt(err.Error(), 200))
	}
	return reply, nil
}

// httpClient speaks HTTP/1, in which a call that times out takes its connection with it. HTTP/2 would send
// the next call down the same dead one, after a sleep or a change of address, until the kernel gave up on it.
var httpClient = sync.OnceValue(func() *http.Client {
	const patience = Hold + 10*time.Second // After which the link is taken for dead.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: Hold, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(true)
	return &http.Client{
		Transport: transport, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

func (c Client) post(ctx context.Context, path string, m Message) ([]byte, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.Relay, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token}, "Content-Type": {"application/json"}}
	response, err := httpClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, MaxMessage))
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the relay's reply: %w", err)
	case response.StatusCode == http.StatusUnauthorized:
		return nil, ErrUnpaired
	case response.StatusCode != http.StatusOK:
		var problem struct{ Detail string }
		if json.Unmarshal(body, &problem) != nil || problem.Detail == "" {
			problem.Detail = http.StatusText(response.StatusCode)
		}
		return nil, fmt.Errorf("the relay answered %d: %s", response.StatusCode, render.Excerpt(problem.Detail, 200))
	}
	return body, nil
}
