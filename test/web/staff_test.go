package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/browser"
	"porta/test/database"
	"porta/test/issuer"
	"porta/test/rig"
	"porta/test/served"
)

// shownTOML returns the example of docs/reference/approvals.md that starts with a table.
func shownTOML(w *rig.World, table string) string {
	w.Helper()
	_, rest, found := strings.Cut(w.Read(filepath.Join(rig.Repository(), "docs/reference/approvals.md")), table+"\n")
	if !found {
		w.Fatalf("docs/reference/approvals.md shows no %s", table)
	}
	body, _, _ := strings.Cut(rest, "```")
	return table + "\n" + body
}

// staffTOML starts a provider, and returns a configuration in which staff sign in as the manual shows, and approve refunds.
func staffTOML(w *rig.World) string {
	w.Helper()
	unverified := issuer.Member("impostor", "support")
	unverified["email_verified"] = false
	i := issuer.Start(w, map[string]issuer.Claims{
		"clerk": issuer.Member("clerk", "support"), "admin": issuer.Member("admin", "platform"), "auditor": issuer.Member("auditor", "audit"),
		"writer": issuer.Member("writer", "content-team"), "guest": issuer.Member("guest", "sales"), "impostor": unverified,
	})
	w.Env = append(w.Env, "SIGNIN_SECRET="+issuer.Secret)
	return strings.Replace(shownTOML(w, "[signin]"), "https://id.example.com", i.URL, 1) + served.NoLimits + `
[tools.refund]
args     = { cents = "int" }
command  = ["true"]
approver = "staff"

[tools.close_account]
command = ["true"]

[profiles.customer]
tools = ["refund", "close_account"]
`
}

func askRefund(g *served.Gateway, account, actor string) string {
	g.Helper()
	c := g.OpenWith(served.Object{"account": account, "profile": "customer", "actor": actor})
	return c.Call("refund", served.Object{"cents": 500}).Is("waiting").Request
}

// signInAs goes from a page to the provider and back, in a browser of its own.
func signInAs(w *rig.World, base, account, path string) *browser.Tab {
	w.Helper()
	return browser.New(w, base).Go(path).Follow(".gate a.button").Click("#" + account)
}

func stateIs(g *served.Gateway, id, want string) {
	g.Helper()
	if got := g.Show(id).State; got != want {
		g.Fatalf("request %s is %s, want %s", id, got, want)
	}
}

func TestStaffSignInAndTheirGroupsGiveTheirRoles(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	toml := staffTOML(w)
	g := served.Start(w, toml)
	base := browser.Pages(g)
	w.Write("router.md", "# Router\n\nTurn it off and on.\n")
	pages := []string{
		"/requests/" + askRefund(g, "A-1", "clerk"),
		"/requests/" + g.Open("A-2", "customer").Call("close_account", served.Object{}).Is("waiting").Request,
		"/requests/" + w.Porta("call", "close_account").Line(),
		"/requests/" + w.Porta("docs", "add", "public", "router.md").Line(),
		"/desk", "/log", "/runs",
	}

	tabs := map[string]*browser.Tab{}
	for account, want := range map[string]string{"clerk": "y......", "admin": "yy..yy.", "auditor": "....yy.", "writer": "...yy.."} {
		b, got := signInAs(w, base, account, "/account").Says("Your sign-in", account+"@example.com"), ""
		for _, page := range pages {
			got += map[int]string{200: "y", 403: ".", 404: "."}[browser.Eval[int](b, "fetch(%s).then((reply) => reply.status)", page)]
		}
		if tabs[account] = b; got != want {
			t.Errorf("of %v, %s sees %s, want %s", pages, account, got, want)
		}
	}
	tabs["admin"].Go("/account").Check("account-staff")

	own, clerk := strings.TrimPrefix(pages[0], "/requests/"), tabs["clerk"]
	clerk.Go(pages[0]).Says("This request is your own")
	form := map[string]string{"hash": g.Show(own).Hash, "csrf": formKeyOf(clerk)}
	if reply := sendForm(clerk, pages[0]+"/approve", form); reply.Status != http.StatusForbidden || !strings.Contains(reply.Text, "your own") {
		t.Errorf("%+v", reply)
	}
	stateIs(g, own, "waiting")
	tabs["admin"].Go(pages[0]).Follow("#approve")
	stateIs(g, own, "done")
	w.Porta("log", "--request", own, "--json").OK().Says(`"by":"staff (admin@example.com)"`)

	others := askRefund(g, "A-3", "admin")
	clerk.Go("/requests/" + others).Follow("#approve")
	stateIs(g, others, "done")

	w.Porta("signout", "Auditor@example.com").OK()
	tabs["auditor"].Go("/desk").Says("Sign in as staff")
	w.Trust(strings.Replace(toml, `["support"]`, `["help"]`, 1))
	w.Eventually("the group has lost its role", func() bool { return strings.Contains(g.Messages(), "reloaded") })
	clerk.Go("/inbox").Says("Sign in as staff")

	signInAs(w, base, "guest", "/").Says("guest@example.com is in no group").Check("signin-refused").Go("/inbox").Says("Sign in as staff")
	w.Porta("log").OK().Says("session.refused", "sales")
}

func formKeyOf(b *browser.Tab) string {
	return browser.Eval[string](b, `localStorage.getItem("porta-form-key")`)
}

// Staff sign nothing, so their form is all that stands between another page and an approval.
func TestAFormFromAnotherSiteApprovesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	cookies := make(chan string, 100)
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookies <- r.Header.Get("Cookie")
		fmt.Fprint(w, "<!doctype html><form method=post><input name=hash><input name=csrf><button>Send</button></form>")
	}))
	defer neighbour.Close()
	sameSite := strings.Replace(neighbour.URL, "127.0.0.1", "localhost", 1)
	g := served.Start(w, fmt.Sprintf("serve.origins = [%q]\n", sameSite)+staffTOML(w)) // It may even call the API.
	id := askRefund(g, "A-1", "admin")
	b := signInAs(w, browser.Pages(g), "clerk", "/requests/"+id).Says("Your decision")
	hash, key, action := g.Show(id).Hash, formKeyOf(b), browser.Pages(g)+"/requests/"+id+"/approve"

	for _, site := range []string{sameSite, neighbour.URL} {
		browser.Eval[string](b.Go(site), `{ const [form] = document.forms; form.action = %s; form.hash.value = %s; form.csrf.value = %s }`, action, hash, key)
		if b.Follow("button").Status != http.StatusForbidden {
			t.Errorf("from %s: %d %s", site, b.Status, b.Text())
		}
		stateIs(g, id, "waiting")
	}

	// The neighbour has been sent the cookie, which changes nothing without the key.
	cookie := <-cookies
	send := func(key string) string {
		return w.Exec("curl", "-sS", "-H", "Cookie: "+cookie, "-d", url.Values{"hash": {hash}, "csrf": {key}}.Encode(), action).OK().Stdout
	}
	if page := w.Exec("curl", "-sS", "-H", "Cookie: "+cookie, b.Base+"/requests/"+id).Says("Your decision").Stdout; strings.Contains(page+cookie, key) {
		t.Error("the cookie leads to the key")
	}
	if page := send(""); !strings.Contains(page, "no longer signed in") {
		t.Error(page)
	}
	stateIs(g, id, "waiting")
	send(key)
	stateIs(g, id, "done")
}

func TestAReturnFromTheProviderWorksOnceAndInOneBrowser(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	g := served.Start(w, staffTOML(w))
	follow := func(jar, address string, flags ...string) rig.Result {
		return w.Exec("curl", append([]string{"-sSL", "-b", jar, "-c", jar, address}, flags...)...)
	}
	where := func(jar, address, format string, flags ...string) string {
		return follow(jar, address, append(flags, "-o", "/dev/null", "-w", format)...).OK().Line()
	}
	// returning signs in at the provider, and stops short of coming back. Each account has a jar of cookies.
	returning := func(account string) string {
		address := where(account, browser.Pages(g)+"/signin/staff", "%{url_effective}") + "?as=" + account
		for !strings.Contains(address, "/signin/callback?") {
			address = where(account, address, "%{redirect_url}", "--no-location")
		}
		return address
	}
	address := returning("clerk")
	follow("other", address).Says("began in another browser")
	follow("clerk", address).Says("Signing you in")
	follow("clerk", address).Says("used up")

	follow("nobody", returning("nobody")).Says("access_denied")
	follow("impostor", returning("impostor")).Says("did not work")
	if !strings.Contains(g.Messages(), "has not verified") {
		t.Error("the operator is not told why")
	}
}

func TestPeopleSignInThroughATunnelToAnyReplica(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	w.Must(err)
	base := strings.Replace("http://"+listener.Addr().String(), "127.0.0.1", "localhost", 1)
	serve := strings.Replace(shownTOML(w, "[serve]"), "https://desk.tailnet.example.com", base, 1)
	f := served.StartFleet(w, fmt.Sprintf("%sdatabase = %q\n", serve, database.Postgres(t))+staffTOML(w), 2)
	balancer, err := url.Parse(f.URL)
	w.Must(err)
	tunnel := &httptest.Server{Listener: listener, Config: &http.Server{Handler: httputil.NewSingleHostReverseProxy(balancer)}}
	tunnel.Start()
	t.Cleanup(tunnel.Close)

	owner := browser.New(w, base)
	owner.AddAuthenticator()
	owner.Go(w.Porta("passkey", "enrol").OK().Says("█").Line()).Follow("button")
	for account, b := range map[string]*browser.Tab{"A-1": owner, "A-2": signInAs(w, base, "clerk", "/account").Says("Your sign-in")} {
		id := askRefund(f.Gateway, account, "admin")
		b.Go("/requests/" + id).Follow("#approve")
		stateIs(f.Gateway, id, "done")
	}
	browser.New(w, base).Go("/").Says("Sign in with a passkey", "Sign in as staff").Check("signin-both")
}
