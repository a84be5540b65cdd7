package served

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"

	"porta/test/rig"
)

// Fleet is replicas behind a round-robin balancer. Its Gateway is the balancer, on the first replica's machine.
type Fleet struct {
	*Gateway
	Replicas []*Gateway
}

// StartFleet serves a porta.toml that names a database. Each replica has a machine of its own: another state folder, and another path.
func StartFleet(w *rig.World, toml string, replicas int) *Fleet {
	w.Helper()
	first := Start(w, toml)
	f := &Fleet{Replicas: []*Gateway{first}}
	for range replicas - 1 {
		elsewhere := *first
		elsewhere.World = rig.New(w.TB)
		elsewhere.Env = slices.Concat(w.Env, elsewhere.Env)
		elsewhere.Trust(toml)
		f.Replicas = append(f.Replicas, elsewhere.Replica())
	}
	address := RoundRobin(w, replicas, func(i int) string { return f.Replicas[i].URL })
	f.Gateway = &Gateway{World: w, URL: address, App: first.App, Staff: first.Staff, Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	return f
}

// RoundRobin starts a balancer that gives each request to the next of so many servers, dead or alive, and returns its URL.
func RoundRobin(w *rig.World, servers int, urlOf func(server int) string) string {
	var turn atomic.Int64
	balancer := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: &http.Transport{MaxIdleConnsPerHost: 64}, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			next, _ := url.Parse(urlOf(int(turn.Add(1)) % servers))
			r.SetURL(next)
		},
	})
	balancer.Config.BaseContext = func(net.Listener) context.Context { return w.Context() }
	balancer.Start()
	w.Cleanup(balancer.Close)
	return balancer.URL
}
