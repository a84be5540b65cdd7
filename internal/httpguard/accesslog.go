package httpguard

import (
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"porta/internal/audit"
)

const (
	logEvery   = 100 * time.Millisecond
	maxBacklog = 4 << 20
)

// accessLog never holds up a request. Its lines have nothing that a client wrote but a well-formed traceparent, nor its address.
type accessLog struct {
	out     io.Writer
	writing sync.Mutex // Held through a write, and guards spare.
	spare   []byte

	mu      sync.Mutex
	pending []byte
	dropped int
}

func (l *accessLog) add(at time.Time, trace, parent, route string, status int, size int64, took time.Duration) {
	line := append(make([]byte, 0, 256), `{"time":"`...)
	line = append(at.UTC().AppendFormat(line, time.RFC3339Nano), `","trace_id":"`...)
	line = append(append(line, trace...), `","route":"`...)
	line = append(append(line, route...), `","status":`...)
	line = append(strconv.AppendInt(line, int64(status), 10), `,"bytes":`...)
	line = append(strconv.AppendInt(line, size, 10), `,"microseconds":`...)
	line = strconv.AppendInt(line, took.Microseconds(), 10)
	if parent != "" {
		line = append(append(append(line, `,"traceparent":"`...), parent...), '"')
	}
	line = append(line, "}\n"...)

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) > maxBacklog {
		l.dropped++
		return
	}
	if len(l.pending) == 0 {
		time.AfterFunc(logEvery, l.flush)
	}
	l.pending = append(l.pending, line...)
}

func (l *accessLog) flush() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	lines, dropped := l.pending, l.dropped
	l.pending, l.dropped = l.spare[:0], 0
	l.mu.Unlock()
	if dropped > 0 {
		lines = fmt.Appendf(lines, `{"time":%q,"trace_id":%q,"dropped":%d}`+"\n", time.Now().UTC().Format(time.RFC3339Nano), audit.NewTraceID(), dropped)
	}
	if l.spare = lines; len(lines) > 0 {
		_, _ = l.out.Write(lines) // The audit log is the record, and calls are refused without that.
	}
}

// close writes what is left, unless nobody is reading.
func (l *accessLog) close() {
	flushed := make(chan struct{})
	go func() {
		l.flush()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(time.Second):
	}
}
