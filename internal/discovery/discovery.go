// Package discovery finds an OpenID Connect provider when it is first needed, so that a server starts while its provider is down.
package discovery

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
)

const timeout = 8 * time.Second

// Issuer is a provider's address. It is safe for many goroutines.
type Issuer struct {
	url     string
	found   atomic.Pointer[oidc.Provider]
	finding singleflight.Group
}

// New returns the issuer at url, which its tokens must spell the same way.
func New(url string) *Issuer { return &Issuer{url: url} }

// Context makes the calls to a provider that use it give up in time.
func Context(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: timeout})
}

// Provider returns the provider, which is kept once it has been found. After an error the next call tries again.
func (i *Issuer) Provider(ctx context.Context) (*oidc.Provider, error) {
	if provider := i.found.Load(); provider != nil {
		return provider, nil
	}
	_, err, _ := i.finding.Do("", func() (any, error) {
		provider, err := oidc.NewProvider(Context(context.WithoutCancel(ctx)), i.url)
		if err != nil {
			return nil, fmt.Errorf("cannot discover the issuer %s: %w", i.url, err)
		}
		i.found.Store(provider)
		return provider, nil
	})
	return i.found.Load(), err
}
