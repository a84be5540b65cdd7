package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

const (
	askForThings = `allow = ["* /things/**"]` + "\n" + `ask = ["POST /things/*/orders", "DELETE /things/*"]`
	signedCurl   = `curl -sS --path-as-is --fail-with-body -H "Authorization: Bearer $KEY" `
)

func TestAnAPIWriteWaitsAndIsSentOnce(t *testing.T) {
	t.Parallel()
	s := newService(t, httptest.NewServer, nil)
	w := withAPI(t, s, askForThings)
	const body = `{"note":"APPROVE ME\r\u001b[2K","items":[{"count":12345678901234567890}],"a.b":{}}`
	w.Write("order.json", body)
	order := signedCurl + `-H 'Content-Type: application/json' -d @order.json "$API/x/..//things/WORDS/orders?notify=every%20one"`
	w.Run(signedCurl + "-d now $API/things/1").OK()
	s.saw(t, "POST /things/1 Bearer "+serviceKey+" now")

	first := w.Run(order).Fails().Says("queued, not done")
	request := w.Waiting()
	first.Says(request.ID)
	w.Run(order).Says(request.ID) // The same request, although the placeholder is another.
	w.Write("order.json", "changed afterwards")
	s.saw(t)

	if sentence, _, _ := strings.Cut(request.Text, "\n"); sentence != "Send POST /things/*/orders to the API things at "+s.URL+"." {
		t.Errorf("the sentence is %q", sentence)
	}
	w.Porta("show", request.ID).Omits(serviceKey, "\r", "\x1b").Says(
		s.URL+"/things/WORDS/orders", "query.notify", "every one", "body.note", "APPROVE ME", "body.items[0].count", "12345678901234567890", `body."a.b"`)

	waiting := w.Start(w.Command("porta", "run", "--", "porta", "wait", request.ID))
	w.Approve(request.ID).OK().Omits(serviceKey)
	waiting().OK().Says("served POST /things/WORDS/orders", "Bearer ****").Omits(serviceKey)
	w.Porta("exec", request.ID).Exits(1)
	s.saw(t, "POST /things/WORDS/orders?notify=every%20one Bearer "+serviceKey+" "+body)
}

func TestBodiesAreShownWhole(t *testing.T) {
	t.Parallel()
	w := withAPI(t, newService(t, httptest.NewServer, nil), askForThings)
	for flags, shown := range map[string][]string{
		`-d 'to=a%40example.com&text=two+words'`:                {"body.to", "a@example.com", "two words"},
		`-F 'title=a part'`:                                     {"body.title", "a part"},
		`-H 'Content-Type: text/plain' -H 'X-Mode: live' -d hi`: {"X-Mode: live", "| hi"},
		`-d '{"a":"&admin=1&"}'`:                                {`| {"a":"&admin=1&"}`},
		`--json '{"name":"read","NAME":"delete"}'`:              {"differ only in case", "body.NAME"},
	} {
		id := w.Run(signedCurl + `-o /dev/null -w '%header{porta-request}' ` + flags + " $API/things/1/orders").Line()
		w.Porta("show", id).OK().Says(shown...)
	}
	w.Run(signedCurl + `--json '{"name":"read","name":"delete"}' $API/things/1/orders`).Fails().Says("same key twice")
}

func TestEachDeletionIsItsOwnRequest(t *testing.T) {
	t.Parallel()
	s := newService(t, httptest.NewServer, nil)
	w := withAPI(t, s, askForThings)
	w.Run(signedCurl + "-X DELETE $API/things/1/part").Fails().Says("never matches DELETE")
	w.Run(signedCurl + "-d x -H 'X-HTTP-Method-Override: DELETE' $API/things/1").Fails().Says("change its method")
	w.Run(signedCurl + "-X DELETE $API/things/1 $API/things/2").Fails()
	inbox := w.Inbox()
	if len(inbox) != 2 || inbox[0].Effect != "delete" {
		t.Fatalf("the inbox holds %+v", inbox)
	}
	s.saw(t)
	w.Approve(inbox[0].ID).OK()
	if seen := s.take(); len(seen) != 1 || !strings.Contains(inbox[0].Text, strings.Fields(seen[0])[1]) {
		t.Errorf("one approval deleted %q", seen)
	}
	w.Waiting()
}

func TestAnAPIWriteEndsWithItsCause(t *testing.T) {
	t.Parallel()
	s := newService(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[2] {
		case "refused":
			http.Error(w, "bad credentials: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		case "moved":
			http.Redirect(w, r, "/things/elsewhere/orders", http.StatusTemporaryRedirect)
		default:
			panic(http.ErrAbortHandler)
		}
	})
	w := withAPI(t, s, askForThings)
	for _, c := range []struct {
		thing, state, cause string
		sent                int
	}{
		{"refused", "failed", "401 Unauthorized: bad credentials", 1},
		{"moved", "failed", "307", 1},
		{"lost", "unknown", "connection was lost", 1},
		{"down", "failed", "nothing was sent", 0},
	} {
		if c.thing == "down" {
			s.Close()
		}
		w.Run(signedCurl + "-H 'Idempotency-Key: 1' -X POST $API/things/" + c.thing + "/orders").Fails()
		id := w.Waiting().ID
		w.Approve(id).Exits(1).Says(c.cause).Omits(serviceKey)
		w.Porta("wait", id).Exits(1).Says(c.cause).Omits(serviceKey)
		if state, sent := w.Show(id).State, len(s.take()); state != c.state || sent != c.sent {
			t.Errorf("%s: %s, and sent %d times", c.thing, state, sent)
		}
	}
}

func TestAnApprovalIsNotSpentWithoutItsCredential(t *testing.T) {
	t.Parallel()
	s := newService(t, httptest.NewServer, nil)
	w := withAPI(t, s, askForThings)
	w.Run(signedCurl + "-d x $API/things/1/orders")
	id := w.Waiting().ID
	w.Env = append(w.Env, "KEY=")
	w.Approve(id).Fails().Says("KEY")
	w.Waiting()

	// With another credential it would no longer be the same request.
	file := filepath.Join(w.Dir, "key")
	w.Write(file, "another-key")
	w.Trust(fmt.Sprintf("[apis.things]\nurl = %q\nsecret = { file = %q }\n%s\n", s.URL, file, askForThings))
	w.Approve(id).Fails().Says("stale")
	s.saw(t)
}

func TestGraphQLInBothListsPassesOnlyQueries(t *testing.T) {
	t.Parallel()
	s := newService(t, httptest.NewServer, nil)
	const query, mutation = `{"query":"{ things }"}`, `{"query":"mutation { order }"}`
	both := signedCurl + "--json '" + query + "' $API/graphql; " + signedCurl + "--json '" + mutation + "' $API/graphql"
	w := withAPI(t, s, `allow = ["POST /graphql"]`+"\n"+`ask = ["POST /graphql"]`)
	w.Run(both).Says("queued, not done")
	s.saw(t, "POST /graphql Bearer "+serviceKey+" "+query)
	w.Approve(w.Waiting().ID).OK()
	s.saw(t, "POST /graphql Bearer "+serviceKey+" "+mutation)

	withAPI(t, s, `ask = ["POST /graphql"]`).Run(both)
	s.saw(t)
}
