package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
)

// Limits on one message.
const (
	MaxRequest  = 4 << 20  // From a client.
	MaxResponse = 16 << 20 // From a server.
)

// TooLargeError says that a message is longer than so many bytes.
type TooLargeError int

func (e TooLargeError) Error() string { return fmt.Sprintf("the message is over %d MiB", e>>20) }

// ReadLine returns the next line without its end. Of one that is too long it
// returns the start with a TooLargeError, and leaves the rest for SkipLine.
func ReadLine(r *bufio.Reader, limit int) (line []byte, err error) {
	for {
		piece, err := r.ReadSlice('\n')
		line = append(line, piece...)
		switch {
		case !errors.Is(err, bufio.ErrBufferFull):
			if len(line) > 0 {
				err = nil // It comes again with the next read.
			}
			return bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte("\ufeff")), err
		case len(line) > limit:
			return line, TooLargeError(limit)
		}
	}
}

// SkipLine reads past the next end of a line.
func SkipLine(r *bufio.Reader) error {
	for {
		if _, err := r.ReadSlice('\n'); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
