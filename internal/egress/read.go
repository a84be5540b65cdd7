package egress

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"porta/internal/gitwire"
)

// isRead reports whether the request has the method and path of a read.
func (x *exchange) isRead() bool {
	if x.r.Method == http.MethodPost {
		return x.r.URL.RawQuery == "" && x.is("POST /**/git-upload-pack")
	}
	return x.r.Method == http.MethodGet || x.r.Method == http.MethodHead
}

// forwardRead sends a read, in nobody's name. The placeholder of an API on the
// same host is dropped, so that its client can still read what is public.
func (x *exchange) forwardRead(services []*service) error {
	_, foreign := new(service).claim(x.r.Header)
	if foreign != "" && !slices.ContainsFunc(services, func(s *service) bool {
		carriers, _ := s.claim(x.r.Header)
		return len(carriers) > 0
	}) {
		return foreignCredential(foreign)
	}
	out := x.outgoing(x.r.URL.EscapedPath())
	switch {
	case x.r.Method == http.MethodPost:
		body, err := x.readBody()
		if err != nil {
			return err
		}
		if !isGitFetch(body) {
			return refuse("its body is not that of a git fetch")
		}
		setBody(out, body)
		out.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	case x.r.ContentLength != 0:
		return refuse("a read has no body")
	}
	return x.forward(out, nil)
}

// isGitFetch reports whether body is packet lines in the words of git's upload-pack protocol.
func isGitFetch(body []byte) bool {
	words := []string{
		"command", "agent", "object-format", "session-id", "promisor-remote", "server-option",
		"peel", "symrefs", "unborn", "ref-prefix",
		"want", "want-ref", "have", "done", "shallow", "deepen", "deepen-since", "deepen-not", "deepen-relative", "filter",
		"thin-pack", "no-progress", "include-tag", "ofs-delta", "sideband-all", "packfile-uris", "wait-for-done",
	}
	for packets := bytes.NewReader(body); packets.Len() > 0; {
		line, _, err := gitwire.ReadPacket(packets)
		if err != nil || line != "" && !slices.Contains(words, line[:strings.IndexAny(line+" ", " =")]) {
			return false
		}
	}
	return true
}
