package door

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"porta/internal/policy"
	"porta/internal/request"
)

// Unfamiliar returns those of r's destinations to which no request of its workspace, or of any conversation, has been approved.
func (d *Door) Unfamiliar(ctx context.Context, r *request.Request) (unfamiliar []string, err error) {
	destinations, digests, err := d.destinations(ctx, r)
	for i, digest := range digests {
		known, err := d.DB.KnowsDestination(ctx, digest)
		if err != nil {
			return nil, err
		}
		if !known {
			unfamiliar = append(unfamiliar, destinations[i])
		}
	}
	return unfamiliar, err
}

// destinations are kept as keyed digests, which outlive the request's content and give no address away.
// What a customer confirms vouches for nothing.
func (d *Door) destinations(ctx context.Context, r *request.Request) (destinations, digests []string, err error) {
	if destinations = r.Destinations(); destinations == nil || r.Approver == policy.Customer {
		return nil, nil, nil
	}
	key, err := d.DB.Key(ctx, "destinations")
	if err != nil {
		return nil, nil, err
	}
	scope := ""
	if r.Caller.Conversation == "" {
		scope = r.Caller.Workspace
	}
	for _, destination := range destinations {
		digest := hmac.New(sha256.New, key)
		fmt.Fprintf(digest, "%q %q", scope, destination)
		digests = append(digests, hex.EncodeToString(digest.Sum(nil)[:16]))
	}
	return destinations, digests, nil
}
