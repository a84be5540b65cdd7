package meter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/strictjson"
)

// Limits on a request's JSON. Past them it is refused.
const (
	maxDepth = 64
	maxKeys  = 1024 // in one object that the provider interprets
)

// A Request is what Inspect learned of a request.
type Request struct {
	size      int64 // of the body, in bytes
	maxOutput int64 // in tokens, 0 if not given
	choices   int64
	stored    int64 // the most tokens of input that it names but does not hold
}

// A HostedError says that a request would have the provider run a tool or fetch a URL.
type HostedError struct {
	// Name is the entry of an API's hosted list that would allow it.
	Name string
}

func (e *HostedError) Error() string {
	return fmt.Sprintf("it asks the provider for %q, which would act where porta cannot see", e.Name)
}

// Inspect reads the body of a request to a model. It refuses one that is not
// a JSON object, that two parsers could read differently, or that has the
// provider do anything that hosted does not name. A tool of unknown type
// counts as the provider's. An entry of hosted covers its dated and preview
// versions: "web_search" covers web_search_20250305.
func Inspect(body []byte, hosted []string) (Request, error) {
	in := inspector{
		// Half a surrogate pair, which JavaScript writes, is not worth a refusal.
		dec:     jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowInvalidUTF8(true)),
		hosted:  hosted,
		request: Request{size: int64(len(body))},
	}
	if in.dec.PeekKind() != '{' {
		return Request{}, errors.New("its body is not a JSON object")
	}
	if err := in.value("", ""); err != nil {
		return Request{}, err
	}
	if _, err := in.dec.ReadToken(); !errors.Is(err, io.EOF) {
		return Request{}, errors.New("its body goes on after the JSON object")
	}
	return in.request, nil
}

// An inspector walks a whole request, so that it finds tools wherever a
// dialect nests them: in a namespace, an input item or a batch.
type inspector struct {
	dec     *jsontext.Decoder
	hosted  []string
	request Request
}

// value judges the value of key, in an object that is itself the value of
// parent. The elements of an array count as the value of the array's key.
func (in *inspector) value(parent, key string) error {
	if in.dec.StackDepth() > maxDepth {
		return fmt.Errorf("its JSON is nested more than %d deep", maxDepth)
	}
	kind := in.dec.PeekKind()
	switch {
	case kind == '[':
		return in.each(func() error { return in.value(parent, key) })
	case kind == 'n' || kind == 'f' || isData(parent, key):
		return in.dec.SkipValue()
	}
	if key == "file_id" || parent == "" && (key == "previous_response_id" || key == "conversation") {
		in.request.stored = storedInput
	}
	if name := featureOf(parent, key, kind); name != "" {
		if err := in.need(name); err != nil {
			return err
		}
		return in.dec.SkipValue()
	}
	switch {
	case kind == '{':
		return in.object(key)
	case kind == '"' && isJudged(parent, key):
		token, err := in.dec.ReadToken()
		if err != nil {
			return err
		}
		return in.need(featureNamed(key, token.String()))
	case kind == '0' && parent == "":
		return in.number(key)
	}
	return in.dec.SkipValue()
}

// each calls f until the object or array that comes next has ended.
func (in *inspector) each(f func() error) error {
	_, err := in.dec.ReadToken()
	for err == nil && in.dec.PeekKind() != '}' && in.dec.PeekKind() != ']' {
		err = f()
	}
	if err == nil {
		_, err = in.dec.ReadToken()
	}
	return err
}

func (in *inspector) object(parent string) error {
	var keys strictjson.Keys
	return in.each(func() error {
		token, err := in.dec.ReadToken()
		if err != nil {
			return err
		}
		key, err := keys.Add(token.String())
		if err != nil {
			return err
		}
		if keys.Len() > maxKeys {
			return fmt.Errorf("its JSON has an object of more than %d keys", maxKeys)
		}
		return in.value(parent, key)
	})
}

func (in *inspector) number(key string) error {
	token, err := in.dec.ReadToken()
	if err != nil {
		return err
	}
	n, _ := token.Int() // out of range, it is the nearest that fits
	switch n = min(max(n, 0), 1<<24); key {
	case "max_tokens", "max_output_tokens", "max_completion_tokens":
		in.request.maxOutput = max(in.request.maxOutput, n)
	case "n", "best_of":
		in.request.choices = max(in.request.choices, n)
	}
	return nil
}

func (in *inspector) need(name string) error {
	if name == "" || slices.ContainsFunc(in.hosted, func(entry string) bool { return isVersionOf(name, entry) }) {
		return nil
	}
	return &HostedError{Name: name[:min(len(name), 64)]}
}
