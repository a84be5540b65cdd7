package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Export is the end of each chain at one moment, as it is kept elsewhere.
type Export struct {
	Heads []Head `json:"heads"`
}

// ParseExports returns the heads in any number of exports, one after another. There must be at least one head.
func ParseExports(text []byte) (heads []Head, err error) {
	exports := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	for n := 1; ; n++ {
		var export Export
		switch err := exports.Decode(&export); {
		case errors.Is(err, io.EOF) && len(heads) > 0:
			return heads, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it holds no head: `porta log heads` prints them")
		case err != nil:
			return nil, fmt.Errorf("export %d is not as `porta log heads` printed it: %w", n, err)
		}
		heads = append(heads, export.Heads...)
	}
}
