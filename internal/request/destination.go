package request

import (
	"slices"
	"strings"
	"unicode"
)

// MailPart is what a field is in a mail.
type MailPart int

// The parts of a mail, in the order in which one is read.
const (
	NotMail MailPart = iota
	Sender
	Recipient
	Subject
	Body
)

// MailPartOf returns what a field of that name would be in a mail.
func MailPartOf(name string) MailPart {
	switch strings.ToLower(name) {
	case "from", "sender", "reply_to":
		return Sender
	case "to", "cc", "bcc", "recipient", "recipients":
		return Recipient
	case "subject":
		return Subject
	case "body", "text", "message", "content", "html":
		return Body
	default:
		return NotMail
	}
}

// Mail returns the values of the fields that are one part of a mail.
func (p Plan) Mail(part MailPart) (values []string) {
	for _, f := range p.Fields {
		if f.File == "" && MailPartOf(f.Name) == part {
			values = append(values, f.Value)
		}
	}
	return values
}

// IsMail reports whether the plan has a recipient and a subject, whatever tool sends it.
func (p Plan) IsMail() bool { return p.Mail(Recipient) != nil && p.Mail(Subject) != nil }

// Recipients returns each address that a mail goes to. A field may hold several, with commas or as JSON.
func (p Plan) Recipients() (addresses []string) {
	if !p.IsMail() {
		return nil
	}
	for item := range strings.SplitSeq(strings.Join(p.Mail(Recipient), ","), ",") {
		if address := strings.Trim(item, "[]\" \n"); address != "" {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Destinations returns where the effect lands, in terms that stay the same from one request to the next: a mail's
// recipients, or else the destination without its query, and with * for each number and for the account in its path.
func (c Content) Destinations() []string {
	if recipients := c.Recipients(); recipients != nil {
		return slices.Compact(slices.Sorted(slices.Values(recipients)))
	}
	if c.Destination == "" {
		return nil
	} else if !strings.Contains(c.Destination, "://") {
		return []string{c.Destination}
	}
	address, _, _ := strings.Cut(c.Destination, "?")
	segments := strings.Split(address, "/")
	for i, segment := range segments {
		const firstOfPath = 3 // After the scheme, the empty segment and the host.
		if i >= firstOfPath && segment != "" && (strings.TrimFunc(segment, unicode.IsDigit) == "" || c.Caller.Conversation != "" && segment == c.Caller.Account) {
			segments[i] = "*"
		}
	}
	return []string{strings.Join(segments, "/")}
}
