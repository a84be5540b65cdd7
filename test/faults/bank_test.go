package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A tool is one of the bank's, with the rules that the model holds it to.
type tool struct {
	name string
	read bool
	// asked says that it always needs approval, and staff that this is not the customer's to give.
	asked, staff bool
	// quota bounds an account's effects, and budget their cents; the cents of all accounts together if shared.
	quota, budget int64
	shared        bool
}

var (
	balance = &tool{name: "balance", read: true, quota: 2}
	mail    = &tool{name: "mail", read: true} // It taints.
	note    = &tool{name: "note", quota: 26}
	reboot  = &tool{name: "reboot", asked: true, quota: 3}
	refund  = &tool{name: "refund", asked: true, staff: true, budget: 150}
	gift    = &tool{name: "gift", budget: 1000, shared: true}
)

const callsPerTurn = 12

// bankConfig is the porta.toml for the tools above.
func bankConfig(url, database string) string {
	if database != "" {
		database = "database = " + strconv.Quote(database)
	}
	const args = "args = { n = 'int', cents = 'int' }\n"
	overHTTP := func(t *tool, method string) string {
		return fmt.Sprintf("[tools.%s]\nhttp = { api = 'bank', method = '%s', path = '/%[1]s/{caller.account}' }\n"+args, t.name, method)
	}
	const customer = "approver = 'customer'\nconfirm = 'Do it?'\ntrusted = true\n"
	return fmt.Sprintf("[serve]\n%s\n[limits]\nrate = 'none'\ncalls_per_turn = %d\n", database, callsPerTurn) +
		fmt.Sprintf("[apis.bank]\nurl = '%s'\n[mcp.bank]\nurl = '%[1]s/mcp'\n", url) +
		overHTTP(balance, "GET") + fmt.Sprintf("effect = 'read'\ntrusted = true\nquota = '%d/day'\n", balance.quota) +
		overHTTP(mail, "GET") + "effect = 'read'\n" +
		overHTTP(note, "POST") + customer + fmt.Sprintf("effect = 'write'\nquota = '%d/day'\n", note.quota) +
		overHTTP(gift, "POST") + customer + fmt.Sprintf("effect = 'write'\nbudgets = [{ sum = 'args.cents', max = %d, per = 'day', by = 'all' }]\n", gift.budget) +
		overHTTP(refund, "POST") + fmt.Sprintf("approver = 'staff'\ntrusted = true\nbudgets = [{ sum = 'args.cents', max = %d, per = 'day' }]\n", refund.budget) +
		"[tools.reboot]\nmcp = 'bank'\nset = { account = 'caller.account' }\n" + customer + fmt.Sprintf("quota = '%d/day'\n", reboot.quota) +
		"[profiles.customer]\ntools = ['balance', 'mail', 'note', 'gift', 'refund', 'reboot']\n"
}

// An order is what reaches the bank.
type order struct {
	N       int    `json:"n"`
	Cents   int64  `json:"cents"`
	Account string `json:"account,omitempty"`
}

// openBank starts the upstream, which counts every effect in h and never drops a repeated one.
func openBank(tb testing.TB, h *history) (url string) {
	mux := http.NewServeMux()
	mux.HandleFunc("/{tool}/{account}", func(w http.ResponseWriter, r *http.Request) {
		o := order{Account: r.PathValue("account")}
		if r.Method == http.MethodGet {
			_, _ = fmt.Sscan(r.FormValue("n")+" "+r.FormValue("cents"), &o.N, &o.Cents) // What is misread matches no call.
		} else if json.NewDecoder(r.Body).Decode(&o) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		h.happened(r.PathValue("tool"), o)
		fmt.Fprint(w, "{}")
	})
	server := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: reboot.name}, func(_ context.Context, _ *mcp.CallToolRequest, o order) (*mcp.CallToolResult, struct{}, error) {
		h.happened(reboot.name, o)
		return nil, struct{}{}, nil
	})
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	bank := httptest.NewServer(mux)
	tb.Cleanup(bank.Close)
	return bank.URL
}
