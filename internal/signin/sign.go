package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-webauthn/webauthn/protocol"

	"porta/internal/passkey"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/web/ui"
)

const (
	challengeLasts = 5 * time.Minute
	answerField    = "passkey"
)

// ceremony is what the script asks of an authenticator.
type ceremony struct {
	Host        string   `json:"host"`
	Challenge   []byte   `json:"challenge"`
	Credentials [][]byte `json:"credentials"` // The passkeys that are enrolled.
	// User and Kinds are for a new passkey.
	User  []byte                         `json:"user,omitempty"`
	Kinds []protocol.CredentialParameter `json:"kinds,omitempty"`
}

func (s *Service) ceremony(ctx context.Context, challenge string) (ceremony, error) {
	origin := s.origin()
	c := ceremony{Host: origin.Hostname(), Challenge: []byte(challenge), Credentials: [][]byte{}}
	passkeys, err := s.DB.Passkeys(ctx, c.Host)
	for _, p := range passkeys {
		c.Credentials = append(c.Credentials, p.Credential)
	}
	return c, err
}

// A statement is what a passkey is asked to sign. Its challenge is the text, and then something random.
type statement struct {
	text string
	// session, if set, is the only one that may answer.
	session store.BrowserSession
}

func signingIn() statement { return statement{text: "porta: sign in"} }

func approving(v *Viewer, id, hash string) statement {
	return statement{"porta: approve request " + id + " with the hash " + hash, v.session}
}

func (st statement) ticket(nonce string) token.Hash {
	return hashOf("challenge", st.text, nonce, string(st.session.Cookie[:]))
}

func (s *Service) challenge(ctx context.Context, st statement) (ceremony, error) {
	nonce := rand.Text()
	if err := s.DB.Update(ctx, func(tx *store.Tx) error {
		return tx.AddTicket(ctx, st.ticket(nonce), "", time.Now().Add(challengeLasts))
	}); err != nil {
		return ceremony{}, err
	}
	return s.ceremony(ctx, st.text+"\n"+nonce)
}

func answerIn(r *http.Request) []byte { return []byte(r.PostForm.Get(answerField)) }

func notAccepted(why error) error {
	return ui.Refuse(http.StatusForbidden, ui.Msg("The passkey was not accepted, so nothing was done: %s.", why))
}

// signer returns the owner, if the form has a passkey's signature of the statement. That works once.
func (s *Service) signer(tx *store.Tx, r *http.Request, st statement) (Person, error) {
	signed, err := passkey.ParseAssertion(answerIn(r))
	if err != nil {
		return Person{}, ui.Refuse(http.StatusForbidden, ui.Msg("No passkey answered, so nothing was done."))
	}
	ctx, origin := r.Context(), s.origin()
	passkeys, err := tx.Passkeys(ctx, origin.Hostname())
	if err != nil {
		return Person{}, err
	}
	i := slices.IndexFunc(passkeys, func(p store.Passkey) bool { return slices.Equal(p.Credential, signed.Credential) })
	if i < 0 {
		return Person{}, ui.Refuse(http.StatusForbidden, ui.Msg("That passkey is not enrolled here."))
	}
	if err := signed.Check(origin, passkeys[i].PublicKey); err != nil {
		return Person{}, notAccepted(err)
	}
	nonce, isOfThis := strings.CutPrefix(signed.Challenge, st.text+"\n")
	if _, err := tx.SpendTicket(ctx, st.ticket(nonce)); !isOfThis || errors.Is(err, store.ErrNotFound) {
		return Person{}, ui.Refuse(http.StatusForbidden, ui.Msg("That signature is used up, too old, or for something else, so nothing was done."))
	} else if err != nil {
		return Person{}, err
	}
	if used, err := tx.UsePasskey(ctx, passkeys[i].ID, signed.Signatures); !used {
		return Person{}, cmp.Or[error](err, ui.Refuse(http.StatusForbidden, ui.Msg("That passkey seems to have been copied. Remove it, and enrol another.")))
	}
	return owner(s.Config(), passkeys[i].ID), nil
}

func (s *Service) signInChallenge(_ http.ResponseWriter, r *http.Request) (ceremony, error) {
	if err := s.admitStranger(r); err != nil {
		return ceremony{}, err
	}
	return s.challenge(r.Context(), signingIn())
}

func (s *Service) signIn(w http.ResponseWriter, r *http.Request) (entry, error) {
	if err := s.admitStranger(r); err != nil {
		return entry{}, err
	}
	return s.begin(w, r, r.PostForm.Get("next"), store.Identity{}, func(tx *store.Tx) (Person, error) { return s.signer(tx, r, signingIn()) })
}

func (s *Service) approvalChallenge(w http.ResponseWriter, r *http.Request) (ceremony, error) {
	v, err := s.Viewer(w, r)
	if err != nil {
		return ceremony{}, err
	}
	if !v.Signs() {
		return ceremony{}, ui.Refuse(http.StatusForbidden, ui.Msg("That passkey is not enrolled here."))
	}
	return s.challenge(r.Context(), approving(v, r.PostForm.Get("request"), r.PostForm.Get("hash")))
}

// Approval returns whom the log is to name, if a form that Viewer has accepted approves exactly this request: v may
// answer it, the form's field hash is its hash and, if v signs, a passkey has signed that hash, for this one time.
func (s *Service) Approval(r *http.Request, v *Viewer, req *request.Request) (by string, err error) {
	if err := v.MayAnswer(req); err != nil {
		return "", err
	}
	if r.PostForm.Get("hash") != req.Hash {
		return "", ui.Refuse(http.StatusConflict, ui.Msg("The request is not what that page showed, so nothing was done. Look at it again."))
	}
	approver := v.Person
	if v.Signs() {
		if err := s.DB.Update(r.Context(), func(tx *store.Tx) (err error) {
			approver, err = s.signer(tx, r, approving(v, req.ID, req.Hash))
			return err
		}); err != nil {
			return "", err
		}
	}
	return approver.By(), nil
}
