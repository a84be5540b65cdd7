// Package token makes bearer tokens and recognises them. Only their hashes are ever stored.
package token

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"
)

// Role says what a token is for. None is accepted in another's place.
type Role string

// The roles. The owner makes tokens of the first three, and each conversation has the last two.
const (
	App     Role = "app"     // An application's backend, which opens conversations.
	Staff   Role = "staff"   // A person who answers staff requests.
	Worker  Role = "worker"  // A machine that takes tasks from a relay.
	Agent   Role = "agent"   // The only one that goes near the model.
	Confirm Role = "confirm" // The customer's screen.
)

// The roles of OAuth.
const (
	Client  Role = "client"  // A registered client's secret.
	Code    Role = "code"    // An authorization code.
	Access  Role = "access"  // What an MCP client bears.
	Refresh Role = "refresh" // What it trades for the next.
	// Connector is a sign-in, as the owner lists and revokes it. Nobody holds its text.
	Connector Role = "connector"
)

// Hash stands for a token. A token is 130 random bits, so one round of SHA-256 hides it.
type Hash [sha256.Size]byte

const prefix = "porta_"

// New returns a fresh token, whose text names its role, and its hash.
func New(role Role) (text string, hash Hash) {
	text = prefix + string(role) + "_" + rand.Text()
	_, hash = Parse(text)
	return text, hash
}

// Parse returns the role that a token claims, and its hash. The claim is true if the hash is known.
func Parse(text string) (Role, Hash) {
	role, _, _ := strings.Cut(strings.TrimPrefix(text, prefix), "_")
	return Role(role), sha256.Sum256(append(make([]byte, 0, 64), text...))
}

// Derive returns a hash that is the same for the same parts, and that Parse gives for no text of a known role.
func Derive(role Role, parts ...string) Hash {
	return sha256.Sum256([]byte("\x00" + string(role) + "\x00" + strings.Join(parts, "\x00")))
}
