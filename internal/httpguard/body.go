package httpguard

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"

	"porta/internal/render"
)

// Bearer returns a request's bearer token, or "" unless it has exactly one.
func Bearer(r *http.Request) string {
	if values := r.Header["Authorization"]; len(values) == 1 {
		if scheme, text, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(text)
		}
	}
	return ""
}

// ReadJSON reads a request's body into a struct; an empty body leaves it as it is. A key
// that is unknown, repeated or in another case is a Problem, since it may be a mistaken safeguard.
func ReadJSON(r *http.Request, into any) error {
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil:
		return BodyFault(err)
	case len(body) == 0:
		return nil
	}
	if err := jsonv2.Unmarshal(body, into, jsonv2.RejectUnknownMembers(true)); err != nil {
		return Refuse(http.StatusBadRequest, "%s", describeJSONFault(err))
	}
	return nil
}

// BodyFault returns what a client is told of an error in reading its body.
func BodyFault(err error) error {
	if errors.As(err, new(*http.MaxBytesError)) {
		return err
	}
	return Refuse(http.StatusBadRequest, "the body did not arrive whole, or in time")
}

func describeJSONFault(err error) string {
	misfit, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return "the body is not JSON with one reading: " + render.Excerpt(strings.TrimPrefix(err.Error(), "jsontext: "), 200)
	}
	switch field := render.Excerpt(strings.TrimPrefix(string(misfit.JSONPointer), "/"), 64); {
	case field == "":
		return "the body is not a JSON object"
	case errors.Is(err, jsonv2.ErrUnknownName):
		return "this route takes no field " + strconv.Quote(field)
	default:
		return "the field " + strconv.Quote(field) + " has the wrong type"
	}
}

// WriteJSON sends value as the whole reply.
func WriteJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		Write(w, status, "application/json", body)
	}
	return err
}

// Write sends body as the whole reply.
func Write(w http.ResponseWriter, status int, mediaType string, body []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has gone cannot be told so.
}
