package egress

import (
	"errors"
	"maps"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"

	"porta/internal/meter"
	"porta/internal/route"
)

// MaxPassed is the size of the largest request that Pass takes.
const MaxPassed = maxBody

// A Sender is someone whose requests share a meter and a bound on memory, as a run's do.
type Sender struct {
	meter           *meter.Meter
	buffered, large *semaphore.Weighted
}

// NewSender returns a Sender.
func NewSender(m *meter.Meter) *Sender {
	return &Sender{m, semaphore.NewWeighted(maxBuffered), semaphore.NewWeighted(largeBuffers)}
}

// Pass forwards a request that an agent wrote, if the API allows it, and streams the reply, all
// as a run's proxy would. Its path counts from the API's URL, and its credential is replaced.
// If leaving fails, nothing is sent. After an error, which holds no secret, nothing has been written to w.
func (c *Client) Pass(w http.ResponseWriter, r *http.Request, escapedPath string, from *Sender, leaving func() error) error {
	s := c.service
	x := &exchange{w: w, r: r, origin: s.origin, service: s, Proxy: &Proxy{
		Network: c.network, run: Run{Meter: from.meter, leaving: leaving}, transport: c.pooled, buffered: from.buffered, large: from.large,
	}}
	defer func() { x.buffered.Release(x.held) }()
	err := x.pass(escapedPath)
	if err == nil || errors.As(err, new(*Refusal)) {
		return err
	}
	return errors.New(c.network.secrets.Scrub(err.Error()))
}

func (x *exchange) pass(escapedPath string) (err error) {
	s := x.service
	if r := refuseUpgrade(x.r); r != nil {
		return r
	}
	x.r.Header = endToEnd(x.r.Header)
	maps.DeleteFunc(x.r.Header, func(name string, _ []string) bool { // They tell of the way to porta, not of the request.
		return strings.HasPrefix(name, "X-Forwarded-") || name == "Forwarded" || name == "X-Real-Ip" || name == "Origin" || name == "Referer"
	})
	if err := checkEnvelope(x.r); err != nil {
		return err
	}
	if x.path, err = route.ParsePath(escapedPath); err == nil && !x.path.Under(s.base) {
		x.path, err = route.ParsePath(s.base.String() + x.path.String())
	}
	if err != nil {
		return refuse("%v", err).withStatus(http.StatusBadRequest)
	}
	if verdict, _ := s.judge(x.r.Method, x.path); verdict != allowed {
		return refuse("the API %s does not allow %s", s.Name, clip(x.r.Method+" "+x.path.String()))
	}
	switch {
	case s.Credential == nil:
	case s.Meter == meter.Anthropic && s.Header == "" && s.User == "":
		x.carriers = []Carrier{{Header: "X-Api-Key"}}
	default:
		x.carriers = []Carrier{s.ownCarrier()}
	}
	return x.forwardAllowed()
}
