package express

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// Room is enough for the head and the body of most messages.
const Room = 4 << 10

// ErrNotIdle says that a connection's peer has closed it, or written to it unasked. Nothing was sent, and it cannot be used again.
var ErrNotIdle = errors.New("it closed the connection or spoke before it was asked")

// PeekHead returns the head of the next HTTP message, if all of it is buffered.
func PeekHead(reader *bufio.Reader) []byte {
	buffered, _ := reader.Peek(reader.Buffered())
	if end := bytes.Index(buffered, []byte("\r\n\r\n")); end >= 0 {
		return buffered[:end+4]
	}
	return nil
}

// A Likeness recognises a head that differs from an earlier one only in its Content-Length.
// Most on one connection do, and need not be parsed again. The zero Likeness recognises none.
type Likeness struct{ before, after []byte }

// Like returns the likeness of a head. It counts only once a parser has found that head valid.
func Like(head []byte) Likeness {
	const name = "\r\ncontent-length: "
	lower := bytes.Clone(head)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	at := bytes.Index(lower, []byte(name))
	if at < 0 || bytes.Count(lower, []byte("content-length")) > 1 || bytes.Contains(lower, []byte("transfer-encoding")) ||
		bytes.Count(head, []byte("\n")) != bytes.Count(head, []byte("\r\n")) {
		return Likeness{}
	}
	head, at = bytes.Clone(head), at+len(name)
	after := bytes.TrimLeft(head[at:], "0123456789")
	if len(after) == len(head[at:]) || !bytes.HasPrefix(after, []byte("\r\n")) {
		return Likeness{}
	}
	return Likeness{head[:at], after}
}

// Length returns the Content-Length of a head that is alike, and otherwise 0.
func (l Likeness) Length(head []byte) (length int) {
	const mostDigits = 9
	rest, starts := bytes.CutPrefix(head, l.before)
	digits, ends := bytes.CutSuffix(rest, l.after)
	if l.before == nil || !starts || !ends || len(digits) > mostDigits {
		return 0
	}
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0
		}
		length = 10*length + int(digit-'0')
	}
	return length
}

// Body is a message's body of known length.
type Body struct {
	From *bufio.Reader
	Left int
}

// Read returns io.EOF with the last bytes, and io.ErrUnexpectedEOF if they do not come.
func (b *Body) Read(p []byte) (n int, err error) {
	if b.Left > 0 {
		n, err = b.From.Read(p[:min(len(p), b.Left)])
	}
	if b.Left -= n; b.Left == 0 {
		return n, io.EOF
	} else if err == io.EOF {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// Close leaves the connection to its owner.
func (*Body) Close() error { return nil }
