package agent

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/hint"
	"porta/internal/login"
	"porta/internal/meter"
	"porta/internal/route"
)

// ErrNoCredential says that the owner has neither a key nor a login for an agent.
var ErrNoCredential = errors.New("no credential")

// A model is the API that an agent is pointed at. The zero model is none.
type model struct {
	egress.API
	login   *login.Login // if Credential is a subscription
	account *egress.API  // what else the subscription must reach
	source  string       // the variable that held the credential, if one did
}

// ownModel returns the API of porta.toml that speaks dialect: the one named
// "model", or else the first.
func ownModel(apis []egress.API, dialect meter.Dialect) (m model, found bool) {
	for _, api := range apis {
		if api.Meter == dialect && (!found || api.Name == "model") {
			m.API, found = api, true
		}
	}
	if found && m.Credential == nil { // The agents will not start without a key; the proxy drops it.
		m.Credential = egress.Fixed("")
	}
	return m, found
}

// modelAt returns a model at an address from the owner's own settings, or the vendor's.
func modelAt(address string, rules ...string) (model, error) {
	var u config.URL
	if err := u.UnmarshalText([]byte(address)); err != nil {
		return model{}, hint.With(fmt.Errorf("its base URL cannot be used: %w", err), "mend it, or %s", describeModel)
	}
	return model{API: egress.API{URL: strings.TrimSuffix(address, "/"), Private: true, Allow: route.MustRules(rules...)}}, nil
}

const describeModel = "describe the model in porta.toml, as [apis.model] with a meter"

// base returns the URL to which an agent adds endpoint, such as "/responses". A
// rule that names the endpoint tells; else the API is taken to lie under /v1.
func (m model) base(endpoint string) string {
	u, err := url.Parse(m.URL)
	if err != nil {
		return m.URL
	}
	if under, err := route.ParsePath(u.EscapedPath()); err == nil {
		for _, rule := range m.Allow {
			_, path, _ := strings.Cut(rule.Under(under).String(), " ")
			if prefix, ok := strings.CutSuffix(path, endpoint); ok && !strings.Contains(prefix, "*") {
				return u.Scheme + "://" + u.Host + prefix
			}
		}
	}
	unversioned := strings.TrimSuffix(strings.TrimSuffix(m.URL, "/"), "/v1")
	if strings.HasPrefix(endpoint, "/v1/") {
		return unversioned
	}
	return unversioned + "/v1"
}

// hosts reports whether the owner lets the provider run this tool.
func (m model) hosts(tool string) bool {
	return slices.ContainsFunc(m.Hosted, func(name string) bool { return strings.HasPrefix(name, tool) })
}

// quiet refuses these requests without troubling the owner with them.
func quiet(address string, rules ...string) egress.API {
	return egress.API{Name: "chatter", URL: address, Quiet: route.MustRules(rules...)}
}
