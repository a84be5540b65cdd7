package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"porta/test/model"
	"porta/test/rig"
)

const serviceKey = "real-service-key-5be1c0ffee"

// A service is an HTTP server outside the walls that notes what reaches it.
type service struct {
	*httptest.Server
	host string

	mu   sync.Mutex
	seen []string // "METHOD URI AUTHORIZATION BODY"
}

// newService starts a service. With no handler it answers with what it noted.
func newService(t *testing.T, start func(http.Handler) *httptest.Server, handler http.HandlerFunc) *service {
	s := &service{}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		line := strings.TrimSpace(fmt.Sprintf("%s %s %s %s", r.Method, r.RequestURI, r.Header.Get("Authorization"), body))
		s.mu.Lock()
		s.seen = append(s.seen, line)
		s.mu.Unlock()
		if handler == nil {
			fmt.Fprintln(w, "served", line)
			return
		}
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	s.host = s.Listener.Addr().String()
	return s
}

// take returns what arrived since it was last called.
func (s *service) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen
	s.seen = nil
	return seen
}

func (s *service) saw(t *testing.T, want ...string) {
	t.Helper()
	if seen := s.take(); !slices.Equal(seen, want) {
		t.Fatalf("the service saw %q, want %q", seen, want)
	}
}

// withAPI returns a World whose owner has serviceKey in KEY, for s and the given rules.
func withAPI(t *testing.T, s *service, rules string) *rig.World {
	w := rig.New(t)
	w.Env = append(w.Env, "KEY="+serviceKey, "API="+s.URL)
	w.Trust(fmt.Sprintf("[sandbox]\nenv = [\"API\"]\n[apis.things]\nurl = %q\nsecret = { env = \"KEY\" }\n%s\n", s.URL, rules))
	return w
}

// viaProxy is curl, made to ask the proxy for a loopback address too.
const viaProxy = `curl -sS --noproxy '' `

func TestNoPortOfTheHostAnswersUnlessListed(t *testing.T) {
	t.Parallel()
	w, database := rig.New(t), newService(t, httptest.NewServer, nil)
	migrate := "curl -sS -X DELETE " + database.URL + "/tables"
	w.Shell(migrate).OK()
	database.saw(t, "DELETE /tables")

	w.Run(migrate).Fails()
	w.Run(viaProxy+database.URL).Says("porta refused GET", `[network] read = ["`+database.host+`"]`)
	w.Run(viaProxy + "-p " + database.URL).Fails()
	database.saw(t)
	w.Porta("log", "--json").Says("network.refused", database.host)

	w.Trust(fmt.Sprintf("[network]\nread = [%q]\n", database.host))
	w.Run("curl -sS "+database.URL+"; "+migrate).Says("served GET /", "porta refused DELETE")
	database.saw(t, "GET /")

	w.Trust(fmt.Sprintf("[network]\nopen = [%q]\n", database.host))
	w.Run(migrate).OK()
	database.saw(t, "DELETE /tables")
}

func TestAServerInsideTheRunAnswers(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	rig.New(t).Run(`python3 -c '
import http.server, threading, urllib.request
s = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=s.serve_forever, daemon=True).start()
print("status", urllib.request.urlopen("http://localhost:%d/" % s.server_port).status)'`).OK().Says("status 200")
}

func TestAnInheritedKeyIsNotThereAndItsPlaceholderServesOneAPI(t *testing.T) {
	t.Parallel()
	own, other := newService(t, httptest.NewServer, nil), newService(t, httptest.NewServer, nil)
	w := withAPI(t, own, fmt.Sprintf("allow = [\"POST /v1/*\"]\n[apis.other]\nurl = %q\nallow = [\"POST /**\"]", other.URL))
	w.Env = append(w.Env, "BILLING_API_KEY=another-real-key")
	const spend = `curl -sS -H "Authorization: Bearer $KEY" -d "$KEY" `
	w.Shell("env; "+spend+other.URL).Says("another-real-key", "served POST / Bearer "+serviceKey)
	other.take()

	placeholder := w.Run(`echo "$KEY"`).OK().Line()
	w.Run(`env; cat /proc/*/environ; `+spend+other.URL+"; "+spend+`$API/admin`).
		Omits(serviceKey, "another-real-key", placeholder).Says("not this run's placeholder", "has no rule for it")
	other.saw(t)
	own.saw(t)

	r := w.Run(`echo "$KEY"; ` + spend + `$API/v1/things`).Says("served POST /v1/things Bearer ****").Omits(serviceKey)
	placeholder, _, _ = strings.Cut(r.Stdout, "\n")
	own.saw(t, "POST /v1/things Bearer "+serviceKey+" "+placeholder)
	if w.Shell("grep -rl "+serviceKey+" "+w.State()).Code != 1 {
		t.Error("the key is in porta's state")
	}
}

func TestSecretsComeFromFilesAndCommands(t *testing.T) {
	t.Parallel()
	w, s := rig.New(t), newService(t, httptest.NewServer, nil)
	file := filepath.Join(w.Dir, "key")
	for _, secret := range []string{`env = "KEY", file = %q`, `env = "KEY", command = ["cat", %q]`} {
		w.Trust(fmt.Sprintf("[apis.things]\nurl = %q\nallow = [\"GET /\"]\nsecret = { "+secret+" }\n", s.URL, file))
		w.Run("touch started").Exits(125).Says("apis.things", "hint:")
		if w.Exists("started") {
			t.Fatal("a run started without its credential")
		}
		w.Write(file, serviceKey+"\r\n")
		w.Run(`curl -fsS -H "Authorization: token $KEY" ` + s.URL).OK().Omits(serviceKey)
		s.saw(t, "GET / token "+serviceKey)
		w.Must(os.Remove(file))
	}
}

func TestClientsTrustTheRunsAuthorityAndTheOwnersProxyIsUsed(t *testing.T) {
	t.Parallel()
	w, internet := rig.New(t), model.NewInternet(t)
	internet.Hosts.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "page of", r.Host) })
	w.Env = append(w.Env, internet.Env...)
	w.Trust("[network]\nread = [\"*.docs.example\"]\nopen = [\"open.example\"]\n")
	w.Run(`set -e
		curl -fsS https://curl.docs.example
		python3 -c 'import ssl, urllib.request as u; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT; print(u.urlopen("https://python.docs.example", context=c).read())'
		curl -fsS -d anything https://open.example
		cp "$SSL_CERT_FILE" first.pem
	`).OK().Says("page of curl.docs.example", "page of python.docs.example", "page of open.example")

	before := len(internet.Visits())
	w.Run(`python3 -c 'import urllib.request as u; u.urlopen("https://docs.example")'`).Fails().Says("porta refused a connection to docs.example")
	w.Run("curl -sS https://docs.example; git ls-remote https://git.example/r 2>&1").Fails().
		Says("porta refused a connection to docs.example", "remote: porta refused a connection to git.example")
	w.Run("curl -sS --cacert first.pem https://curl.docs.example").Fails().Says("certificate") // each run has its own
	w.Env = append(w.Env, "NO_PROXY=.docs.example")
	w.Run("curl -sS https://curl.docs.example").Says("porta could not complete")
	if visits := internet.Visits(); len(visits) != before {
		t.Errorf("the owner's proxy was sent %v", visits[before:])
	}
}

func TestGitAndNodeFetchFromAHostListedForReading(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.In(filepath.Join(w.Dir, "library")).Repo().Shell("git config http.receivepack true").OK()
	s := httptest.NewTLSServer(&cgi.Handler{
		Path: rig.Need(t, "git"), Args: []string{"http-backend"}, Dir: w.Dir, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + w.Dir},
	})
	defer s.Close()
	authority := filepath.Join(w.Dir, "authority.pem")
	w.Write(authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	w.Env = append(w.Env, "SSL_CERT_FILE="+authority, "GIT_SSL_CAINFO="+authority)
	w.Trust(fmt.Sprintf("[network]\nread = [%q]\n", s.Listener.Addr()))

	w.Env = append(w.Env, "PATH="+filepath.Dir(rig.Need(t, "node"))+":/usr/bin:/bin")
	w.Run(`node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' ` + s.URL + "/library/HEAD").OK().Says("refs/heads/main")

	const clone = "cd $(mktemp -d); git -c protocol.version=%d clone --depth 1 %s/library . && git log --oneline && git push origin HEAD:refs/heads/new"
	for _, version := range []int{0, 2} {
		w.Run(fmt.Sprintf(clone, version, s.URL)).Fails().Says("First commit")
	}
	w.Shell("git -C " + w.Dir + "/library branch").OK().Omits("new")
	w.Shell(fmt.Sprintf(clone, 2, s.URL)).OK().Says("new branch")
}

func TestANameThatResolvesToThisMachineIsRefused(t *testing.T) {
	t.Parallel()
	w, s := rig.New(t), newService(t, httptest.NewServer, nil)
	_, port, _ := strings.Cut(s.host, ":")
	hosts := filepath.Join(w.Dir, "hosts")
	w.Write(hosts, "127.0.0.1 docs.example\n")
	fetch := func() rig.Result {
		return w.Exec("unshare", "-rm", "sh", "-c", "mount --bind "+hosts+" /etc/hosts && porta run -- curl -sS http://docs.example:"+port)
	}
	w.Trust(fmt.Sprintf("[network]\nread = [\"docs.example:%s\"]\n", port))
	fetch().Says("resolves to 127.0.0.1")
	s.saw(t)
	w.Trust(fmt.Sprintf("[network]\nread = [\"docs.example:%s\", %q]\n", port, s.host))
	fetch().Says("served GET /")
}

// meteredWorld has a model whose every reply costs 1,000 tokens.
func meteredWorld(t *testing.T, ceilings string) (*rig.World, *service) {
	s := newService(t, httptest.NewServer, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"type":"response.completed","response":{"usage":{"input_tokens":5900,"input_tokens_details":{"cached_tokens":5000},"output_tokens":100}}}`+"\n\n")
	})
	return withAPI(t, s, "allow = [\"POST /v1/responses\"]\nmeter = \"openai\"\n[ceilings]\n"+ceilings), s
}

const askModel = `curl -sS --fail-with-body -H "Authorization: Bearer $KEY" -d {} $API/v1/responses`

func TestTheTokenCeilingStopsALoopWithinOneReply(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ceilings, script string
		code, replies    int
	}{
		"lifted":      {`tokens = "none"`, "for i in 1 2 3 4 5; do " + askModel + "; done", 0, 5},
		"in turn":     {"tokens = 2500", "while " + askModel + "; do :; done", 124, 3},
		"in parallel": {"tokens = 2500", "for i in $(seq 20); do " + askModel + " & done; wait", 124, 3},
		"regardless":  {"tokens = 2500", "while :; do " + askModel + "; sleep 0.2; done", 124, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s := meteredWorld(t, c.ceilings)
			if r := w.Run(c.script).Exits(c.code); c.code != 0 {
				r.Says("tokens = 2500")
			}
			if replies := len(s.take()); replies != c.replies {
				t.Errorf("the model replied %d times, want %d", replies, c.replies)
			}
		})
	}
}

func TestTheDaysTokensCarryOverRuns(t *testing.T) {
	t.Parallel()
	w, s := meteredWorld(t, "tokens_per_day = 2500")
	w.Run(askModel + "; " + askModel).OK()
	w.Run(askModel + "; " + askModel).Exits(124).Says("tokens_per_day")
	w.Run(askModel).Exits(124).Says("tokens_per_day")
	w.Run("true").OK()
	if replies := len(s.take()); replies != 3 {
		t.Errorf("the model replied %d times, want 3", replies)
	}
}

func TestTheProviderRunsOnlyWhatIsHosted(t *testing.T) {
	t.Parallel()
	s := newService(t, httptest.NewServer, nil)
	const search = `curl -sS -d '{"tools":[{"type":"web_search"}]}' $API/v1/responses`
	const rules = "allow = [\"POST /v1/responses\"]\nmeter = \"openai\"\n"
	w := withAPI(t, s, rules)
	w.Run(search).Says("porta refused")
	w.Porta("log").Says("web_search")
	s.saw(t)
	withAPI(t, s, rules+`hosted = ["web_search"]`).Run(search).Says("served POST")
}
