package upstream

import (
	"bufio"
	"bytes"
	"errors"
	"strconv"
	"time"

	"porta/internal/mcp"
)

// events reads server-sent events, and keeps what it takes to resume them.
type events struct {
	lastID string
	retry  time.Duration
}

var errStreamEnded = errors.New("its stream ended before its answer")

// next returns the data of the next event that has any.
func (e *events) next(r *bufio.Reader) (data []byte, err error) {
	for {
		line, err := mcp.ReadLine(r, mcp.MaxResponse)
		switch {
		case errors.As(err, new(mcp.TooLargeError)) || len(data) > mcp.MaxResponse:
			return nil, mcp.TooLargeError(mcp.MaxResponse)
		case len(line) == 0 && len(data) > 0:
			return data, nil
		case err != nil:
			return nil, errStreamEnded
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "data":
			if len(data) > 0 {
				value = append(append(data, '\n'), value...)
			}
			data = value
		case "id":
			e.lastID = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 16); err == nil {
				e.retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
}
