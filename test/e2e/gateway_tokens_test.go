package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func TestNoTokenStandsInForAnother(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	c := s.Open("A-1", "customer")
	tokens := map[string]string{"app": s.App, "staff": s.Staff, "worker": s.Token("worker", "laptop"), "agent": c.Agent, "confirm": c.Confirm}
	document := served.Decode[struct {
		Paths map[string]map[string]struct{ Security []map[string][]string }
	}](s.Do("", "GET", "/v1/openapi.json", nil).Is(http.StatusOK))
	for path, operations := range document.Paths {
		for method, operation := range operations {
			if len(operation.Security) == 0 {
				continue
			}
			method, path := strings.ToUpper(method), strings.NewReplacer("{", "", "}", "").Replace(path)
			s.Do("", method, path, nil).Is(http.StatusUnauthorized)
			for role, token := range tokens {
				listed := slices.ContainsFunc(operation.Security, func(roles map[string][]string) bool { return roles[role] != nil })
				if reply := s.Do(token, method, path, nil); strings.Contains(reply.Body, "this route is for") == listed || reply.Status == http.StatusUnauthorized {
					t.Errorf("%s %s with the %s token: %d %s", method, path, role, reply.Status, reply.Body)
				}
			}
		}
	}
	s.Do(strings.Replace(c.Agent, "agent", "confirm", 1), "GET", "/v1/requests", nil).Is(http.StatusUnauthorized)
	s.Do(strings.Replace(s.App, "app", "staff", 1), "GET", "/v1/requests", nil).Is(http.StatusUnauthorized)
}

func TestTokensAreScopedHashedAndRevocable(t *testing.T) {
	onEachDatabase(t, served.NoLimits, func(_ *testing.T, s *servedShop) {
		kiosk, guest := s.Token("app", "kiosk", "--profile", "guest"), served.Object{"account": "A-1", "profile": "guest"}
		s.Porta("token", "create", "--role", "app", "kiosk").Exits(1).Says("already exists")
		s.Porta("token", "create", "--role", "agent", "x").Exits(2)
		s.Porta("token", "create", "--role", "app", "--profile", "gest", "x").Exits(2).Says(`did you mean "guest"`)
		s.Do(kiosk, "POST", "/v1/conversations", served.Object{"account": "A-1", "profile": "customer"}).Is(http.StatusForbidden)
		kiosks := served.Decode[served.Conversation](s.Do(kiosk, "POST", "/v1/conversations", guest).Is(http.StatusCreated)).At(s.Gateway)
		own := s.OpenWith(served.Object{"account": "A-1", "profile": "guest", "personal": []string{"Nine Quince Street"}})
		own.Turn("I live at Nine Quince Street").Is(http.StatusCreated)
		kiosks.Turn("From another application").Is(http.StatusNotFound)
		s.Do(kiosk, "DELETE", "/v1/conversations/"+own.ID, nil).Is(http.StatusNotFound)

		s.Porta("token", "list", "--json").OK().Says(`"name":"kiosk"`, `["guest"]`).Omits(kiosk)
		for _, secret := range []string{kiosk, s.Staff, own.Agent, own.Confirm, "Quince"} {
			s.Exec("grep", "-r", secret, s.Dir).Exits(1)
		}

		kiosks.Call("stock", nil).Is("done")
		s.Porta("token", "revoke", "kiosk").OK()
		kiosks.Call("stock", nil).Reply.Is(http.StatusUnauthorized)
		s.Do(kiosk, "POST", "/v1/conversations", guest).Is(http.StatusUnauthorized)
		s.Porta("token", "revoke", "kiosk").Exits(1)
		own.Call("stock", nil).Is("done")
		s.Porta("log").OK().Says("token.created", "token.revoked")
	})
}

func TestEachRequestIsAnsweredOnlyByItsApprover(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits+"[serve]\nowners = [\"director\"]\n")
	c, neighbour := s.OpenWith(served.Object{"account": "A-1", "profile": "customer", "actor": "Clerk"}), s.Open("A-1", "customer")
	people := map[string]string{
		"customer": c.Confirm, "neighbour": neighbour.Confirm, "staff": s.Staff, "actor": s.Token("staff", "clerk"),
		"director": s.Token("staff", "director"), "guests' staff": s.Token("staff", "usher", "--profile", "guest"),
	}
	for tool, approvers := range map[string][]string{"order": {"customer"}, "discount": {"staff", "director"}, "close": {"director"}} {
		id := c.Call(tool, nil).Is("waiting").Request
		hash := served.Object{"hash": s.Show(id).Hash}
		for name, token := range people {
			may := slices.Contains(approvers, name)
			if listed := len(s.Requests(token)) == 1; listed != may {
				t.Errorf("whether %s is listed for the %s: %t", tool, name, listed)
			}
			for _, answer := range []string{"approve", "deny"} {
				if !may && s.Do(token, "POST", "/v1/requests/"+id+"/"+answer, hash).Status == http.StatusOK {
					t.Errorf("the %s could %s %s", name, answer, tool)
				}
			}
		}
		neighbour.Outcome(id).Reply.Is(http.StatusNotFound)
		approver, path := people[approvers[0]], "/v1/requests/"+id+"/approve"
		s.Do(approver, "POST", path, served.Object{}).Is(http.StatusBadRequest)
		s.Do(approver, "POST", path, served.Object{"hash": strings.Repeat("0", 64)}).Is(http.StatusConflict)
		c.Outcome(id).Is("waiting")
		if statuses := rig.AtOnce(8, func(int) int { return s.Do(approver, "POST", path, hash).Status }); statuses[http.StatusOK] != 1 || statuses[http.StatusConflict] != 7 {
			t.Errorf("eight approvals at once got %v", statuses)
		}
		c.Outcome(id).Is("done", `"shop":"ok"`)
	}
	s.wantGot("", 3)
}

func TestTheOwnerAnswersAConversationAtTheTerminal(t *testing.T) {
	onEachDatabase(t, served.NoLimits, func(_ *testing.T, s *servedShop) {
		c := s.Open("A-1", "customer")
		closing, discount := c.Call("close", nil).Is("waiting"), c.Call("discount", nil).Is("waiting")
		s.Approve(closing.Request).OK()
		c.Outcome(closing.Request).Is("done")
		s.Do(s.Staff, "POST", "/v1/requests/"+discount.Request+"/deny", served.Object{"reason": "not this month"}).Is(http.StatusOK)
		c.Outcome(discount.Request).Is("denied", "not this month")
		s.wantGot("", 1)
		s.Porta("log", "verify").OK()
	})
}

func TestConversationsEndAndExpire(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	for _, body := range []string{
		`{"account":"A-1"}`, `{"account":"A-1","profile":""}`, `{"profile":"guest"}`, `{"account":"A\u0000","profile":"guest"}`, `[]`, `{`,
		`{"account":"A-1","Account":"A-2","profile":"guest"}`, `{"account":"A-1","account":"A-2","profile":"guest"}`, `{"account":1,"profile":"guest"}`,
	} {
		s.Do(s.App, "POST", "/v1/conversations", body).Is(http.StatusBadRequest)
	}
	c := s.Open("A-1", "customer")
	order, discount := c.Call("order", nil).Is("waiting"), c.Call("discount", nil).Is("waiting")
	polled := make(chan served.Reply, 1)
	go func() { polled <- s.Do(c.Agent, "GET", "/v1/outcomes/"+discount.Request+"?wait=60", nil) }()
	s.Show(order.Request) // Which gives that time to arrive.
	s.Do(s.App, "DELETE", "/v1/conversations/"+c.ID, nil).Is(http.StatusNoContent)
	if reply := <-polled; reply.Status != http.StatusNotFound && reply.Status != http.StatusUnauthorized {
		t.Errorf("a poll outlived its conversation: %d %s", reply.Status, reply.Body)
	}
	c.Call("stock", nil).Reply.Is(http.StatusUnauthorized)
	s.Do(c.Confirm, "GET", "/v1/requests", nil).Is(http.StatusUnauthorized)
	if state := s.Show(order.Request).State; state != "cancelled" {
		t.Errorf("the customer's request is %s", state)
	}
	s.Answer(s.Staff, discount.Request, "approve").Is(http.StatusOK, `"state":"done"`)

	s.Trust(s.toml + "[serve]\nexpires = \"2s\"\n")
	c = s.Open("A-1", "guest")
	c.Call("stock", nil).Is("done")
	s.Eventually("the conversation expires", func() bool { return s.Do(c.Agent, "GET", "/v1/tools", nil).Status == http.StatusUnauthorized })
	c.Turn("Still there?").Is(http.StatusNotFound)
}

func TestManyRequestsAreListedInPages(t *testing.T) {
	onEachDatabase(t, served.NoLimits+`
[tools.letter]
http     = { api = "shop", method = "POST", path = "/letters" }
args     = { body = "text" }
approver = "staff"
[profiles.writer]
tools = ["letter"]
`, func(t *testing.T, s *servedShop) {
		var made, listed []string
		for _, account := range []string{"A-1", "A-2", "A-3", "A-4", "A-5"} {
			made = append(made, s.Open(account, "writer").Call("letter", served.Object{"body": strings.Repeat("a", 1<<20)}).Is("waiting").Request)
		}
		pages := 0
		for path := "/v1/requests"; path != ""; pages++ {
			reply := s.Do(s.Staff, "GET", path, nil).Is(http.StatusOK)
			for _, r := range served.Decode[[]struct{ ID string }](reply) {
				listed = append(listed, r.ID)
			}
			path, _, _ = strings.Cut(strings.TrimPrefix(reply.Header.Get("Link"), "<"), ">")
		}
		if pages != 2 || !slices.Equal(listed, made) {
			t.Errorf("%d pages list %v, want 2 that list %v", pages, listed, made)
		}
		if one := served.Decode[[]struct{ ID string }](s.Do(s.Staff, "GET", "/v1/requests?account=A-2", nil)); len(one) != 1 || one[0].ID != made[1] {
			t.Errorf("one account's are %v", one)
		}
		s.Do(s.Staff, "GET", "/metrics", nil).Is(http.StatusOK, "porta_requests_waiting 5")
	})
}

func TestAnApprovalOutlastsAMissingCredential(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	file := filepath.Join(s.Dir, "secret")
	s.Trust(strings.Replace(s.toml, `env = "SHOP_TOKEN"`, `file = "`+file+`"`, 1))
	c := s.Open("A-1", "customer")
	s.waitToSay("the tools of the API shop will fail")
	order := c.Call("order", nil).Is("waiting")
	s.Answer(c.Confirm, order.Request, "approve").Is(http.StatusServiceUnavailable)
	s.Write(file, shop.Secret)
	s.Answer(c.Confirm, order.Request, "approve").Is(http.StatusOK, `"state":"done"`)
	s.wantGot("/orders", 1)
}
