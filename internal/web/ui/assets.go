package ui

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"porta/internal/httpguard"
)

// bundle is the files of assets/, joined by kind.
type bundle struct {
	style, script, icon []byte
	version             string
}

var bundled = sync.OnceValue(func() bundle {
	b := bundle{style: join("assets/*.css", "", "\n"), script: join("assets/*.js", "{\n", "}\n"), icon: join("assets/icon.svg", "", "")}
	sum := sha256.Sum256(slices.Concat(b.style, b.script, b.icon))
	b.version = hex.EncodeToString(sum[:6])
	return b
})

func join(pattern, before, after string) (joined []byte) {
	names, _ := fs.Glob(files, pattern) // Embedded files are always there.
	for _, name := range names {
		data, _ := files.ReadFile(name)
		joined = slices.Concat(joined, []byte(before), data, []byte(after))
	}
	return joined
}

// Mount serves the stylesheet, the script and the icon, to anyone.
func Mount(guard *httpguard.Guard) {
	serve := func(name, mediaType string, pick func(bundle) []byte) {
		Handle(guard, "GET /assets/"+name, 0, func(w http.ResponseWriter, r *http.Request) error {
			if r.URL.RawQuery == bundled().version {
				w.Header().Set("Cache-Control", "max-age=31536000, immutable")
			}
			httpguard.Write(w, http.StatusOK, mediaType, pick(bundled()))
			return nil
		})
	}
	serve("porta.css", "text/css; charset=utf-8", func(b bundle) []byte { return b.style })
	serve("porta.js", "text/javascript; charset=utf-8", func(b bundle) []byte { return b.script })
	serve("icon.svg", "image/svg+xml", func(b bundle) []byte { return b.icon })
}
