package egress

import (
	"net/http"
	"slices"
	"strings"

	"porta/internal/route"
)

// An exchange is one request from inside the run, and what is known of it so far.
type exchange struct {
	*Proxy
	w http.ResponseWriter
	r *http.Request

	origin   origin
	path     route.Path
	service  *service  // the API that the request is for, if any
	carriers []Carrier // where the real credential goes
	held     int64     // bytes of Proxy.buffered
}

// serve decides a request and carries it out. If it returns an error, nothing
// has been written to the agent.
func (x *exchange) serve(target *origin) error {
	if err := x.locate(target); err != nil {
		return err
	}
	if !x.isListed(x.origin.Addr) {
		return unlistedHost(x.origin.Addr)
	}
	services := x.servicesAt(x.origin.Addr)
	if r := refuseUpgrade(x.r); r != nil {
		r.quiet = slices.ContainsFunc(services, func(s *service) bool { return s.Meter != "" }) // Codex always tries first
		return r
	}
	x.r.Header = endToEnd(x.r.Header) // what is judged from here on is what is sent
	if x.isOpen(x.origin.Addr) {
		return x.forwardOpen()
	}
	if err := checkEnvelope(x.r); err != nil {
		return err
	}
	path, err := route.ParsePath(x.r.URL.EscapedPath())
	if err != nil {
		return refuse("%v", err)
	}
	x.path = path
	services = slices.DeleteFunc(services, func(s *service) bool { return s.origin.secure != x.origin.secure })
	return x.dispatch(services)
}

// refuseUpgrade returns nil for plain HTTP, and for an offer of HTTP/2, without which a client carries on.
func refuseUpgrade(r *http.Request) *Refusal {
	if upgrade := r.Header.Get("Upgrade"); upgrade == "" || upgrade == "h2c" {
		return nil
	}
	return refuse("porta cannot see inside a WebSocket or other upgrade; use plain HTTP").withStatus(http.StatusUpgradeRequired)
}

// locate finds the request's destination, on which the connection and the Host header must agree.
func (x *exchange) locate(target *origin) error {
	if target == nil {
		to, err := originOf(x.r.URL)
		if err != nil {
			return refuse("this is a proxy, and %v", err).withStatus(http.StatusBadRequest)
		}
		x.origin = to
		return nil
	}
	x.origin = *target
	if named, err := route.ParseAddr(x.r.Host, target.Port); x.r.Host != "" && (err != nil || !named.Is(target.Addr)) {
		return refuse("its Host header names %q, not the host that it connected to", x.r.Host)
	}
	return nil
}

// dispatch gives the request to the first API that takes it, or else treats it as a read.
func (x *exchange) dispatch(services []*service) error {
	var foreign string
	for _, s := range services {
		verdict, _ := s.judge(x.r.Method, x.path)
		if verdict == unlisted {
			continue
		}
		x.service = s
		if x.carriers, foreign = s.claim(x.r.Header); foreign != "" {
			continue
		}
		x.origin = s.origin
		if len(x.carriers) == 0 && s.Attach && s.Credential != nil {
			x.carriers = []Carrier{s.ownCarrier()}
		}
		if verdict == asked {
			return x.ask()
		}
		return x.forwardAllowed()
	}
	if foreign != "" {
		return foreignCredential(foreign)
	}
	if x.isReadable(x.origin.Addr) && x.isRead() {
		return x.forwardRead(services)
	}
	return x.noRule(services)
}

func (x *exchange) is(rule string) bool { return route.MustRules(rule)[0].Match(x.r.Method, x.path) }

func foreignCredential(header string) error {
	return refuse("its %s header holds a credential that is not this run's placeholder for this service", header)
}

// noRule refuses a request that no rule covers, and says which rule would.
func (x *exchange) noRule(services []*service) error {
	method := x.r.Method
	for _, s := range services {
		if _, quiet := s.find(s.Quiet, route.Rule.Match, method, x.path); quiet {
			return &Refusal{Reason: "the run does not need it", status: http.StatusNotFound, quiet: true}
		}
	}
	i := slices.IndexFunc(services, func(s *service) bool { return s.governs() && x.path.Under(s.base) })
	switch {
	case i < 0 && x.isRead():
		return unlistedHost(x.origin.Addr)
	case i < 0:
		return refuse("only GET, HEAD and git fetch pass to a host that is listed for reading").
			allowedBy("network", "open", x.origin.Host().String())
	}
	x.service = services[i]
	r := refuse("the API %s has no rule for it", x.service.Name)
	if method == http.MethodDelete {
		r.Reason += ", and allow never matches DELETE"
	}
	rule, err := route.ParseRule(method + " " + strings.ReplaceAll(x.path.String(), "*", "%2A"))
	switch {
	case err != nil:
		return r
	case x.isRead() && !x.service.Configured && x.service.Meter == "":
		return r.allowedByHost(x.origin.Addr) // as far as it is public
	case x.isRead() || x.service.Meter != "" && method != http.MethodDelete:
		return r.allowedByAPI(x.service, "allow", rule.String())
	}
	return r.allowedByAPI(x.service, "ask", rule.String())
}
