package codex

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// maxMessage bounds one line of the server's, in bytes.
const maxMessage = 16 << 20

// ErrGone says that the server ended before its turn did.
var ErrGone = errors.New("codex ended before its turn did")

// incoming is a request, a notification or a reply. Each side numbers its own requests, so only the method tells them apart.
type incoming struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *rpcError       `json:"error"`
}

type outgoing struct {
	ID     json.RawMessage `json:"id,omitempty"`
	Method string          `json:"method,omitempty"`
	Params any             `json:"params,omitempty"`
	Result *verdict        `json:"result,omitempty"`
	Error  *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// conn is JSON-RPC, one object a line. One goroutine receives, and any may send.
type conn struct {
	lines *bufio.Scanner

	sending sync.Mutex
	encoder *json.Encoder
}

func newConn(from io.Reader, to io.Writer) *conn {
	c := &conn{lines: bufio.NewScanner(from), encoder: json.NewEncoder(to)}
	c.lines.Buffer(nil, maxMessage)
	return c
}

func (c *conn) send(m outgoing) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.encoder.Encode(m) != nil {
		return ErrGone
	}
	return nil
}

func (c *conn) receive() (m incoming, err error) {
	if !c.lines.Scan() {
		if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
			return m, fmt.Errorf("codex sent a message of over %d MiB", maxMessage>>20)
		}
		return m, cmp.Or(c.lines.Err(), ErrGone)
	}
	return decode[incoming](c.lines.Bytes())
}

func decode[T any](data []byte) (value T, err error) {
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("codex sent what porta cannot read: %w", err)
	}
	return value, nil
}
