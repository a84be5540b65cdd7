package signin

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/skip2/go-qrcode"

	"porta/internal/config"
	"porta/internal/offlimits"
	"porta/internal/route"
	"porta/internal/store"
)

// Open must be called once the server listens, with its URL, and before it serves. It keeps runs
// away from the pages, and says where they are and, if the owner has no passkey yet, how to enrol one.
func (s *Service) Open(ctx context.Context, listenURL string, say func(format string, args ...any)) error {
	listen, err := url.Parse(listenURL)
	if err != nil {
		return err
	}
	s.listen.Store(&listen.Host)
	origin := s.origin()
	if err := s.announce(ctx, origin, url.URL{}); err != nil {
		return err
	}
	go s.keepAnnouncing(ctx, origin)

	say("the inbox is at %s", s.link("/inbox"))
	if passkeys, err := s.DB.Passkeys(ctx, origin.Hostname()); err != nil || len(passkeys) > 0 {
		return err
	}
	if !s.AtTerminal && !s.isPrivate(listen) {
		say("the owner has no passkey; `porta passkey enrol` prints a link that enrols one")
		return nil
	}
	link, err := newLink(ctx, s.DB, origin.String(), firstPasskey)
	if err != nil {
		return err
	}
	code, err := QR(link)
	if err == nil {
		say("to enrol the owner's passkey, open this within %s; `porta passkey enrol` prints another\n%s\n%s", config.Duration(LinkLasts), link, code)
	}
	return err
}

// isPrivate reports whether only this machine reaches the pages, so that a link in a log is of no use elsewhere.
func (s *Service) isPrivate(listen *url.URL) bool {
	site := s.Config().Serve.Site
	address, _ := netip.ParseAddr(listen.Hostname()) // The zero address is not loopback.
	return address.IsLoopback() && len(site.Hosts)+len(site.Proxies) == 0
}

// announce marks the pages as off limits to runs and, if they have moved, notes where notices are to lead.
func (s *Service) announce(ctx context.Context, origin, before url.URL) error {
	addr, err := route.AddrOf(&origin)
	if err == nil {
		err = errors.Join(offlimits.Mark(addr), offlimits.MarkPort(*s.listen.Load()))
	}
	if err != nil {
		return fmt.Errorf("cannot keep runs away from the pages: %w", err)
	}
	if origin == before {
		return nil
	}
	return s.DB.Update(ctx, func(tx *store.Tx) error { return tx.SetPagesAddress(ctx, s.Config().Place.Root, origin.String()) })
}

// keepAnnouncing goes on because the configuration may change, and a replica that had marked the same name may end.
func (s *Service) keepAnnouncing(ctx context.Context, announced url.URL) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		origin := s.origin()
		if err := s.announce(ctx, origin, announced); err == nil {
			announced = origin
		} else if ctx.Err() == nil {
			s.Complain(err)
		}
	}
}

// QR draws a link as a QR code, for a terminal.
func QR(link string) (string, error) {
	code, err := qrcode.New(link, qrcode.Low)
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(code.ToSmallString(false), "\n"), nil
}
