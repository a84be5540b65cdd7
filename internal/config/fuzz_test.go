package config_test

import (
	"bytes"
	"errors"
	"testing"

	"porta/internal/config"
)

// FuzzParse holds that any porta.toml is read or refused as a fault of the file, and alike when it has a byte order mark.
func FuzzParse(f *testing.F) {
	f.Add([]byte(nightLoop))
	f.Add([]byte("[tools.t]\ncommand = ['/bin/echo', '--', '{args.a}']\nargs = { a = 'int' }\nquota = '3/day'\n" +
		"budgets = [{ sum = 'args.a', max = 9, per = 'day' }]\n[profiles.p]\ntools = ['t']\n[[tests]]\ntool = 't'\nexpect = 'ask'\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		text = bytes.TrimLeft(text, "\ufeff")
		_, err := config.Parse(text, place)
		if err != nil && !errors.As(err, new(*config.Error)) {
			t.Fatalf("the error names no place in the file: %v", err)
		}
		if _, marked := config.Parse(append([]byte("\ufeff"), text...), place); (marked == nil) != (err == nil) {
			t.Fatalf("the error is %v, and with a mark %v", err, marked)
		}
	})
}
