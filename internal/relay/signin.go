package relay

import (
	"net/http"

	"porta/internal/httpguard"
)

const scope = "bridge:access"

func (r *relay) signIn(http.ResponseWriter, *http.Request) (principal string, err error) {
	return "", httpguard.Refuse(http.StatusUnauthorized, "the bearer token is missing, unknown, revoked or expired")
}
