package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"sync"
	"time"

	"porta/internal/mcp"
	"porta/internal/outside"
	"porta/internal/render"
)

// command is the link to a server on stdio.
type command struct {
	session *session
	lines   chan []byte
	ended   chan struct{}
	why     error // Set before ended is closed.

	mu      sync.Mutex
	pending map[string]*pending
	// recent holds when each party last gave up on a request, which the server may still be working on.
	recent map[string]time.Time
	// parties are the first two that have been served.
	parties map[string]bool
}

type pending struct {
	party    string
	heard    chan *mcp.Message
	response chan parsed
}

type parsed struct {
	message *mcp.Message
	err     error
}

// lingers is how long a server may go on with a request that was cancelled.
const lingers = time.Minute

func startCommand(ctx context.Context, s *session) (*command, error) {
	env, err := s.server.environment(ctx)
	if err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &command{
		session: s, lines: make(chan []byte), ended: make(chan struct{}),
		pending: map[string]*pending{}, recent: map[string]time.Time{}, parties: map[string]bool{},
	}
	process := Process{Server: s.server.name, Command: expand(s.server.table.Command, env), Env: env, Stdin: stdin}
	if err := s.server.pool.background(func() { c.live(process, stdin, input) }); err != nil {
		return nil, errors.Join(err, stdin.Close(), input.Close())
	}
	return c, nil
}

// live runs the command until it or its session ends. It is asked to end by the end of its input, and then killed.
func (c *command) live(p Process, stdin, input *os.File) {
	running, kill := context.WithCancel(context.Background())
	defer kill()
	context.AfterFunc(c.session.life, func() {
		input.Close()
		time.AfterFunc(shortPatience, kill)
	})
	go c.write(input)

	output, stdout := io.Pipe()
	var said outside.Tail
	p.Stdout, p.Stderr = stdout, &said
	read := make(chan error, 1)
	go func() {
		err := c.read(output)
		output.Close()
		if read <- err; err != nil {
			kill()
		}
	}()
	err := c.session.server.pool.run(running, p)
	stdout.Close()
	c.session.close()
	c.why = &ExitError{Err: cmp.Or(<-read, err, errors.New("exit status 0")), Stderr: c.masked(said.String())}
	stdin.Close()
	close(c.ended)
}

func (c *command) masked(text string) string { return c.session.server.pool.masker.Scrub(text) }

// ExitError says that a server's command has ended.
type ExitError struct {
	Err error
	// Stderr is for the owner alone: it may speak of any conversation.
	Stderr string
}

func (e *ExitError) Error() string { return "its command ended: " + render.Excerpt(e.Err.Error(), 300) }

// write lets requests that come together share one write, and so wake the server once.
func (c *command) write(input io.Writer) {
	for buffered := bufio.NewWriterSize(input, 16<<10); ; {
		select {
		case line := <-c.lines:
			for ; line != nil; line = c.nextLine() {
				_, _ = buffered.Write(line) // Flush tells.
			}
			if buffered.Flush() != nil {
				c.session.close()
			}
		case <-c.session.life.Done():
			return
		}
	}
}

// nextLine returns a line that is ready once the other goroutines have had a turn, or nil.
func (c *command) nextLine() []byte {
	for yielded := false; ; yielded = true {
		select {
		case line := <-c.lines:
			return line
		default:
			if yielded {
				return nil
			}
			runtime.Gosched()
		}
	}
}

func (c *command) read(output io.Reader) error {
	for reader := bufio.NewReaderSize(output, 64<<10); ; {
		line, err := mcp.ReadLine(reader, mcp.MaxResponse)
		tooLarge := errors.As(err, new(mcp.TooLargeError))
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !tooLarge:
			return err
		case tooLarge || bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")): // Else it is a stray line of its log.
			m, unreadable := c.session.parse(line)
			c.route(m, cmp.Or(err, unreadable))
		}
		if tooLarge {
			_ = mcp.SkipLine(reader) // The next read meets the same end.
		}
	}
}

// route hands a message to the request that it is about. It never waits for one.
func (c *command) route(m *mcp.Message, err error) {
	c.mu.Lock()
	var p *pending
	switch {
	case err != nil && m.ID == nil:
		p = c.onlyParty()
	case err != nil || m.Method == "":
		p = c.pending[string(m.ID)]
	case m.Method == "notifications/progress":
		p = c.pending[string(m.Params.Get("progressToken"))]
	case m.ID != nil || m.Method == "notifications/message" && len(c.parties) == 1: // A log can speak of any earlier request.
		p = c.onlyParty()
	}
	c.mu.Unlock()
	switch {
	case p == nil && err == nil:
		c.session.overhear(m)
	case p == nil:
	case err != nil || m.Method == "":
		offer(p.response, parsed{m, err})
	default:
		offer(p.heard, m)
	}
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// onlyParty returns a request if all that the server may be working on are one party's.
// Stdio does not say which request a server's own is about, and porta does not guess.
func (c *command) onlyParty() (only *pending) {
	for _, p := range c.pending {
		if p.party == ownParty {
			continue
		}
		if only != nil && only.party != p.party {
			return nil
		}
		only = p
	}
	for party, at := range c.recent {
		if only != nil && party != only.party && time.Since(at) < lingers {
			return nil
		}
	}
	return only
}

// ownParty makes the requests that are about no conversation.
const ownParty = "porta"

func (c *command) exchange(ctx context.Context, out outgoing, hear func(*mcp.Message)) (*mcp.Message, error) {
	p := &pending{party: out.party, heard: make(chan *mcp.Message, 64), response: make(chan parsed, 1)}
	if p.party == "" && out.Method != "tools/call" {
		p.party = ownParty
	}
	c.add(string(out.ID), p)
	defer c.remove(ctx, string(out.ID), p)
	if err := c.send(ctx, out.Message); err != nil {
		return nil, err
	}
	for {
		select {
		case m := <-p.heard:
			hear(m)
		case r := <-p.response:
			for len(p.heard) > 0 {
				hear(<-p.heard)
			}
			return r.message, r.err
		case <-c.ended:
			if len(p.response) == 0 {
				return nil, c.why
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *command) add(id string, p *pending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending[id] = p
	if p.party != ownParty && len(c.parties) < 2 {
		c.parties[p.party] = true
	}
}

func (c *command) remove(ctx context.Context, id string, p *pending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, id)
	if ctx.Err() != nil && p.party != ownParty {
		maps.DeleteFunc(c.recent, func(_ string, at time.Time) bool { return time.Since(at) > lingers })
		c.recent[p.party] = time.Now()
	}
}

func (c *command) send(ctx context.Context, m *mcp.Message) error {
	select {
	case c.lines <- m.Encode():
		return nil
	case <-c.ended:
		return unsent{c.why}
	case <-ctx.Done():
		return unsent{context.Cause(ctx)}
	}
}

// listen has nothing to do: read hears everything.
func (*command) listen(context.Context) error { return errNoStream }
