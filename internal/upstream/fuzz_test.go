package upstream

import (
	"bufio"
	"errors"
	"strings"
	"testing"
)

// FuzzEvents holds that a server's event is read whole, whatever came before it.
func FuzzEvents(f *testing.F) {
	f.Add(": ping\r\nid: 7\nretry: 10\ndata: earlier", "{\"id\":\n1}")
	f.Fuzz(func(t *testing.T, before, data string) {
		data = "{" + strings.ReplaceAll(data, "\r", "") + "}"
		stream := before + "\n\ndata: " + strings.ReplaceAll(data, "\n", "\r\ndata: ") + "\n\n"
		var last []byte
		e, r := new(events), bufio.NewReaderSize(strings.NewReader(stream), 16)
		next, err := e.next(r)
		for ; err == nil; next, err = e.next(r) {
			last = next
		}
		if !errors.Is(err, errStreamEnded) || string(last) != data {
			t.Fatalf("the last event is %q, and then %v", last, err)
		}
	})
}
