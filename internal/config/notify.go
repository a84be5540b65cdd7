package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"strconv"
	"strings"

	"porta/internal/audit"
	"porta/internal/hint"
)

// Notify is one receiver of notices: a webhook, an ntfy topic or a mailbox.
type Notify struct {
	On      []Topic  `toml:"on"`      // What it is told of.
	Webhook Endpoint `toml:"webhook"` // Where signed JSON is posted.
	Ntfy    Endpoint `toml:"ntfy"`    // The address of an ntfy topic.
	Mail    Mailbox  `toml:"mail"`    // Who is mailed.

	Secret Secret `toml:"secret"` // A webhook's signing key in place of the generated one, ntfy's access token, or the mail server's password.

	SMTP MailServer `toml:"smtp"` // The mail server.
	From Mailbox    `toml:"from"` // The sender. By default the recipient.
	User string     `toml:"user"` // The name for the mail server, which goes with secret.
}

// Receiver names the receiver in the outbox and the log. A URL's path may be its only secret, so the name holds a digest of it.
func (n Notify) Receiver() string {
	name, whole := "mail to "+string(n.Mail), string(n.Mail)
	if n.Webhook.Host != "" {
		name, whole = "webhook at "+n.Webhook.Host, n.Webhook.String()
	} else if n.Ntfy.Host != "" {
		name, whole = "ntfy at "+n.Ntfy.Host, n.Ntfy.String()
	}
	sum := sha256.Sum256([]byte(whole))
	return fmt.Sprintf("%s (%x)", name, sum[:4])
}

// hourly is the receiver's audit.Settings.Hourly. A person can read far fewer notices than a program.
func (n Notify) hourly() int64 {
	if n.Webhook.Host != "" {
		return 5000
	}
	return 30
}

// Topic is an audit.Topic, checked.
type Topic audit.Topic

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Topic) UnmarshalText(text []byte) error {
	*t = Topic(text)
	return oneOf(audit.Topic(text), audit.OnAlert, audit.OnRequestWaiting, audit.OnRequestEnded, audit.OnRunEnded)
}

// Endpoint is a URL that may have a query.
type Endpoint struct{ url.URL }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Endpoint) UnmarshalText(text []byte) error {
	var base URL
	address, query, _ := strings.Cut(string(text), "?")
	if strings.ContainsFunc(query, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
		return errors.New("the address's query holds a character that must be escaped")
	}
	err := base.UnmarshalText([]byte(address))
	e.URL, e.RawQuery = base.URL, query
	return err
}

// Mailbox is one plain mail address.
type Mailbox string

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Mailbox) UnmarshalText(text []byte) error {
	if parsed, err := mail.ParseAddress(string(text)); err != nil || parsed.Address != string(text) {
		return hint.With(fmt.Errorf("%q is not one plain mail address", text), `write it as "ops@example.com"`)
	}
	*m = Mailbox(text)
	return nil
}

// MailServer is where mail is handed in.
type MailServer struct {
	Host string
	Port int
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *MailServer) UnmarshalText(text []byte) error {
	host, digits, err := net.SplitHostPort(string(text))
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if err != nil || portErr != nil || host == "" || port == 0 || strings.ContainsAny(host, "/@ ") {
		return hint.With(errors.New("not a host and a port"), `write it as "smtp.example.com:587"`)
	}
	*s = MailServer{host, int(port)}
	return nil
}

func (s MailServer) String() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Local reports whether the server is on this machine, so that mail to it needs no TLS.
func (s MailServer) Local() bool { return onThisMachine(s.Host) }

func (c *Config) checkNotify(n *Notify, i int) error {
	ways := 0
	for _, way := range []string{n.Webhook.Host, n.Ntfy.Host, string(n.Mail)} {
		ways += min(1, len(way))
	}
	switch {
	case ways != 1:
		return c.fault(errors.New("it needs exactly one of webhook, ntfy and mail"), "write one [[notify]] for each receiver", "notify", i)
	case len(n.On) == 0:
		return c.fault(errors.New("on is missing"), `add on = ["alert", "request.waiting"]`, "notify", i)
	case n.Mail == "" && (n.SMTP.Host != "" || n.From != "" || n.User != ""):
		return c.fault(errors.New("smtp, from and user are only for mail"), "remove them", "notify", i)
	case n.Mail != "" && (n.User != "") != n.Secret.Named():
		return c.fault(errors.New("a mail server's user and secret go together"), `give both: user = "porta", secret = { env = "SMTP_PASSWORD" }`, "notify", i)
	case n.Ntfy.Host != "" && strings.Trim(n.Ntfy.Path, "/") == "":
		return c.fault(errors.New("the address names no topic"), `write it as "https://ntfy.example.com/topic"`, "notify", i, "ntfy")
	case n.Ntfy.Scheme == "http" && n.Secret.Named() && !onThisMachine(n.Ntfy.Hostname()):
		return c.fault(errors.New("the token would cross the network in the clear"), "use https", "notify", i, "ntfy")
	case n.Mail != "":
		n.SMTP, n.From = cmp.Or(n.SMTP, MailServer{"localhost", 25}), cmp.Or(n.From, n.Mail)
	}
	return c.checkSecret(&n.Secret, []keyPart{"notify", i, "secret"})
}

func (n Notify) grant(g *grants) {
	receiver := n.Webhook.String() + n.Ntfy.String()
	if n.Mail != "" {
		receiver = fmt.Sprintf("%s, through %s,", n.Mail, n.SMTP)
	}
	g.add("notify", "%s is told of %s", receiver, strings.Trim(fmt.Sprint(n.On), "[]"))
	g.addIf(n.Secret.Named(), "notify", "%s is reached with %s", receiver, n.Secret.describe())
}
