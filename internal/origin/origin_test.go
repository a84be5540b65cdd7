package origin

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestNote(t *testing.T) {
	var m Memory
	m.Said("c", "Write to Ann@example.com.")
	m.Read("c", Text{"contacts", true, []byte(`{"mail":"bob@example.com","other":"eve@other.example.org"}`)})
	m.Read("c", Text{"inbox", false, []byte(`{"text":"ann@example.com bob@example.com\nEVE\u0040other.example, www.other.example/x, file 4711 now"}`)})
	m.Read("c", Text{"page", false, []byte(`pay XX-9999-0000`)})
	m.Read("c", Text{"late", true, []byte(`XX-9999-0000`)})
	for _, c := range []struct {
		arg  any
		from string
	}{
		{"ann@example.com", ""},
		{"bob@example.com", ""},
		{"nobody@example.com", ""},
		{"text", ""},
		{int64(471), ""},
		{"eve@other.example", "inbox"},
		{int64(4711), "inbox"},
		{"xx-9999-0000", "page"},
		{map[string]any{"cc": []any{"bob@example.com", "Eve@other.example"}}, "inbox"},
		{"Do look at www.other.example/x!", "inbox"},
	} {
		note := m.Note("c", map[string]any{"to": c.arg})
		if (note == "") != (c.from == "") || note != "" && !strings.Contains(note, `"to" (`+c.from+")") {
			t.Errorf("%v: got %q, want it from %q", c.arg, note, c.from)
		}
	}
	planted := map[string]any{"to": "eve@other.example"}
	if note := m.Note("another", planted); note != "" {
		t.Errorf("another conversation got %q", note)
	}
	if m.Expire(time.Now().Add(2 * maxIdle)); m.Note("c", planted) != "" || m.size != 0 {
		t.Errorf("%d bytes outlive their hour", m.size)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var m Memory
	long := []byte(`{"text":"eve@other.example ` + strings.Repeat("x", 2*maxText) + `"}`)
	for i := range 200 {
		m.Read(strconv.Itoa(i/8), Text{Source: "inbox", Content: long})
	}
	if m.size > maxAll || m.recent.Front().Value.(*reading).size > maxConversation {
		t.Errorf("it holds %d bytes", m.size)
	}
	if m.Note("24", map[string]any{"to": "eve@other.example"}) == "" {
		t.Error("the start of the latest text was lost")
	}
}

func TestAForgottenConversationTakesNoRoom(t *testing.T) {
	var m Memory
	m.Said("stays", "Hello")
	before := m.size
	m.Read("ends", Text{"inbox", false, []byte("text")})
	m.Forget("ends")
	if kept := m.Conversations(); len(kept) != 1 || kept[0] != "stays" || m.size != before {
		t.Errorf("%q take %d bytes, want %d", kept, m.size, before)
	}
}
