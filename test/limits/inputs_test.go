//go:build linux

package limits

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestEachInputIsTakenUnderItsLimitAndRefusedOverIt(t *testing.T) {
	t.Parallel()
	for name, inputs := range map[string][]Input{
		"owner": ownersInputs(), "run": runsInputs(), "gateway": gatewaysInputs(), "relay": relaysInputs(), "worker": workersInputs(),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := NewSite(rig.New(t))
			for _, in := range inputs {
				over := []int{in.Limit + max(in.Limit/50, 1)}
				if in.Streams {
					over = append(over, Endless)
				}
				for _, n := range over {
					if answer := in.Send(s, n); !strings.Contains(answer, in.Refused) {
						t.Errorf("%s of %d is not refused with %q: %.600s", in.Name, n, in.Refused, answer)
					}
				}
				// It comes last, to show also that a server has lived through the others.
				under := in.Limit - max(in.Limit/100, 4)
				if answer := in.Send(s, under); !strings.Contains(answer, in.Taken) || strings.Contains(answer, in.Refused) {
					t.Errorf("%s of %d is not taken with %q: %.600s", in.Name, under, in.Taken, answer)
				}
			}
		})
	}
}

// A reply has no limit, so one of more than all the memory that porta may take must pass whole.
func TestAModelsReplyIsStreamed(t *testing.T) {
	t.Parallel()
	const size = 256 * mib
	s := NewSite(rig.New(t))
	s.Cap = size
	ask := func(url, token, query string) string {
		return fmt.Sprintf(`curl -sS -o /dev/null -w '%%{size_download}, ' -H "Authorization: Bearer %s" --json '{"model":"m","input":"Talk."}' "%s/v1/responses?fill=%d%s"`,
			token, url, size, query)
	}
	g := s.gateway()
	for answer, framing := range map[string]string{
		s.inRun(ask("$1", "$KEY", "&stream"), nil):                                     "data: {\"answered\":\"\"}\n\n",
		s.shell(ask(g.URL+"/v1/apis/model", g.Open("A-1", "customer").Agent, ""), nil): `{"answered":""}`,
	} {
		if want := fmt.Sprint(size+len(framing), ", exit 0"); !strings.HasSuffix(answer, want) {
			t.Errorf("got %.600s, want %s", answer, want)
		}
	}
}

func TestTheMemoryCapBinds(t *testing.T) {
	t.Parallel()
	s := NewSite(rig.New(t))
	const script = "porta call keep file=@-"
	s.Cap = 96 * mib
	if answer := s.shell(script, padded("", "x", 1, "")); !strings.Contains(answer, "queued") {
		t.Errorf("a small call: %.600s", answer)
	}
	if answer := s.shell(script, padded("", "x", 31*mib, "")); !strings.Contains(answer, "goroutine ") { // Go dies in more than one way.
		t.Errorf("a large call: %.600s", answer)
	}
}

// A body that is announced as too long is refused before any of it is read, whatever the route.
func TestEveryRouteBoundsItsBody(t *testing.T) {
	t.Parallel()
	s := NewSite(rig.New(t))
	var api struct {
		Paths map[string]map[string]json.RawMessage
	}
	s.Must(json.Unmarshal([]byte(s.Read(rig.Repository()+"/docs/reference/openapi.json")), &api))
	parameter, tried := regexp.MustCompile(`\{[^}]*\}`), 0
	for _, path := range slices.Sorted(maps.Keys(api.Paths)) {
		for method := range api.Paths[path] {
			if method == "parameters" {
				continue
			}
			for length, refused := range map[int]bool{33 * mib: true, 0: false} {
				r, err := http.NewRequestWithContext(t.Context(), strings.ToUpper(method), s.gateway().URL+parameter.ReplaceAllString(path, "x"), http.NoBody)
				s.Must(err)
				if refused {
					r.ContentLength, r.Body, r.Header = int64(length), io.NopCloser(padded("", " ", length, "")), http.Header{"Expect": {"100-continue"}}
				}
				reply, err := http.DefaultTransport.RoundTrip(r)
				s.Must(err)
				reply.Body.Close()
				if tried++; refused != (reply.StatusCode == http.StatusRequestEntityTooLarge) {
					t.Errorf("%s %s with %d bytes: %s", method, path, length, reply.Status)
				}
			}
		}
	}
	if tried < 40 {
		t.Errorf("only %d requests were tried", tried)
	}
}
