package remote

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"porta/test/rig"
)

// Web is a Remote behind TLS that wants a token, and also serves Git LFS.
type Web struct {
	*Remote
	// Intercept, if set, gets each authorised request in place of serve.
	Intercept atomic.Pointer[func(w http.ResponseWriter, r *http.Request, serve http.Handler)]

	revoked atomic.Bool
	lfs     sync.Map // content by its SHA-256
}

// HTTPS serves every repository beside the remote's. The owner's git trusts it, but has no credential yet.
func HTTPS(w *rig.World) *Web {
	web := &Web{Remote: Local(w)}
	web.Secret, web.Revoke = rand.Text(), func() { web.revoked.Store(true) }
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{repo}/info/lfs/objects/batch", batch)
	mux.HandleFunc("/lfs/{oid}", web.object)
	mux.Handle("/{repo}/info/lfs/locks/verify", http.NotFoundHandler())
	mux.Handle("/", &cgi.Handler{
		Path: rig.Need(w, "git"), Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(web.Dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=owner"},
	})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.TransferEncoding = nil // The body has been decoded, and package cgi refuses to believe it.
		if _, token, _ := r.BasicAuth(); token != web.Secret || web.revoked.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "bad token "+token, http.StatusUnauthorized)
		} else if intercept := web.Intercept.Load(); intercept != nil {
			(*intercept)(w, r, mux)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	w.Cleanup(server.Close)

	authority := filepath.Join(w.Home, "forge.pem")
	w.Write(authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	w.Exec("git", "config", "--global", "http.sslCAInfo", authority).OK()
	web.URL = server.URL + "/" + filepath.Base(web.Dir)
	return web
}

// WithHelper puts the token in the owner's credential helper.
func (web *Web) WithHelper() *Remote {
	web.w.Write(filepath.Join(web.w.Home, ".git-credentials"), strings.TrimSuffix(web.WithToken(), "/"+filepath.Base(web.Dir))+"\n")
	web.w.Exec("git", "config", "--global", "credential.helper", "store").OK()
	return web.Remote
}

// WithToken returns the URL with the token in it.
func (web *Web) WithToken() string {
	return strings.Replace(web.URL, "://", "://owner:"+web.Secret+"@", 1)
}

// LFS returns the content that the server holds under a SHA-256, or "".
func (web *Web) LFS(oid string) string {
	content, _ := web.lfs.Load(oid)
	text, _ := content.(string)
	return text
}

func batch(w http.ResponseWriter, r *http.Request) {
	type action struct {
		Href string `json:"href"`
	}
	var body struct {
		Operation string `json:"operation"`
		Objects   []struct {
			OID     string            `json:"oid"`
			Size    int64             `json:"size"`
			Actions map[string]action `json:"actions"`
		} `json:"objects"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for i, object := range body.Objects {
		body.Objects[i].Actions = map[string]action{body.Operation: {"https://" + r.Host + "/lfs/" + object.OID}}
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_ = json.NewEncoder(w).Encode(body)
}

func (web *Web) object(w http.ResponseWriter, r *http.Request) {
	switch oid := r.PathValue("oid"); {
	case r.Method == http.MethodPut:
		content, _ := io.ReadAll(r.Body)
		web.lfs.Store(oid, string(content))
	case web.LFS(oid) == "":
		http.NotFound(w, r)
	default:
		fmt.Fprint(w, web.LFS(oid))
	}
}
