package store

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"time"

	"porta/internal/token"
)

// instant reads a column of microseconds, in which 0 is no time.
type instant struct{ time *time.Time }

func (i instant) Scan(column any) error {
	micros, ok := column.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", column)
	}
	if micros != 0 {
		*i.time = time.UnixMicro(micros).UTC()
	}
	return nil
}

// tokenHash reads a column into a token.Hash.
type tokenHash struct{ hash *token.Hash }

func (h tokenHash) Scan(column any) error {
	if bytes, _ := column.([]byte); copy(h.hash[:], bytes) != len(h.hash) {
		return fmt.Errorf("a token's hash is stored as %T", column)
	}
	return nil
}

// asJSON reads and writes a column of JSON text.
type asJSON[T any] struct{ value *T }

func (j asJSON[T]) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), j.value)
}

func (j asJSON[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(j.value)
	return string(text), err
}
