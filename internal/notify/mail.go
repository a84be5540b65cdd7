package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"

	"github.com/wneessen/go-mail"

	"porta/internal/store"
)

// implicitTLS is the port on which a mail server speaks TLS from the start.
const implicitTLS = 465

func (r Receiver) sendMail(ctx context.Context, m store.Message) error {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(string(r.From)), letter.To(string(r.Mail))); err != nil {
		return err
	}
	title, body := words(m.Notice)
	letter.Subject(title)
	letter.SetMessageIDWithValue(m.ID + string(r.From[strings.LastIndexByte(string(r.From), '@'):]))
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(mail.TypeTextPlain, body)

	client, err := r.mailClient(ctx)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, letter)
	if letter.IsDelivered() { // A rude goodbye is no reason to send it twice.
		return nil
	}
	return err
}

// mailClient insists on TLS, unless the server is on this machine.
func (r Receiver) mailClient(ctx context.Context) (*mail.Client, error) {
	password, err := r.secret(ctx)
	if err != nil {
		return nil, err
	}
	policy, login := mail.TLSMandatory, mail.SMTPAuthAutoDiscover
	if r.SMTP.Local() || r.SMTP.Port == implicitTLS { // The connection is private without STARTTLS.
		policy, login = mail.NoTLS, mail.SMTPAuthPlainNoEnc
	}
	options := []mail.Option{
		mail.WithPort(r.SMTP.Port), mail.WithTLSPolicy(policy), mail.WithTimeout(patience),
		mail.WithDialContextFunc(func(_ context.Context, network, address string) (net.Conn, error) {
			return r.dialMail(ctx, network, address)
		}),
	}
	if r.User != "" {
		options = append(options, mail.WithSMTPAuth(login), mail.WithUsername(r.User), mail.WithPassword(password))
	}
	return mail.NewClient(r.SMTP.Host, options...)
}

// dialMail returns a connection that ends with ctx, which the library heeds only while it dials.
func (r Receiver) dialMail(ctx context.Context, network, address string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if r.SMTP.Port == implicitTLS {
		dial = new(tls.Dialer).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}
