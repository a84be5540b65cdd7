package config_test

import (
	"testing"

	"porta/internal/config"
)

func TestNoWayToNameADatabaseIsOverlooked(t *testing.T) {
	for text, want := range map[string]bool{
		"": false,
		"[serve]\nlisten = '127.0.0.1:1' # database":  false,
		"[serve]\r\ndatabase = 'postgres://db'":       true,
		"\ufeffserve.database = 'postgres://db'":      true,
		`serve = { "\u0064atabase" = "postgres://" }`: true,
	} {
		if config.MayNameDatabase([]byte(text)) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
