package reply

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"porta/internal/route"
)

const (
	scheme        = "https://"
	alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// No chat app ends a link at one of inAnyLink, and a browser takes inBrowser too.
	inAnyLink = alphanumerics + "-._~/?#=&%+:@"
	inBrowser = inAnyLink + "!$'()*,;"
)

// listed is the hosts that a reply may name.
type listed []route.Host

// An address is an https URL on a listed host. It is written anew from the
// host that was judged, so no reader can find another host in it.
type address struct{ origin, rest string }

// address returns nil unless the URL is https, and has nothing but a listed host and port before its path.
func (l listed) address(url string) *address {
	if len(url) < len(scheme) || strings.ToLower(url[:len(scheme)]) != scheme {
		return nil
	}
	url = url[len(scheme):]
	end := strings.IndexAny(url+"/", "/?#")
	addr, err := route.ParseAddr(url[:end], 443)
	// A pattern with no port also matches that of http.
	if err != nil || addr.Port == 80 || !slices.ContainsFunc(l, func(h route.Host) bool { return h.Match(addr) }) {
		return nil
	}
	return &address{scheme + strings.TrimSuffix(addr.String(), ":443"), url[end:]}
}

func (a *address) inHTML() string { return html.EscapeString(a.origin + escape(a.rest, inBrowser)) }

// inText also hides any URL within this one, which an app might take for a link of its own.
func (a *address) inText() string {
	return a.origin + strings.ReplaceAll(escape(a.rest, inAnyLink), "//", "/%2F")
}

func escape(text, keep string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if strings.IndexByte(keep, b) >= 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}
