package secrets_test

import (
	"testing"

	"porta/internal/secrets"
)

func TestMayHold(t *testing.T) {
	for settings, want := range map[string]bool{
		"export API_TOKEN=1":                   true,
		"export MYSQL_PWD=hunter2":             true,
		`{"password": "hunter2"}`:              true,
		"extraheader = x":                      true,
		"url = https://hunter2@example.com/a":  true,
		"DB=postgres://app:hunter2@db/shop":    true,
		"url = ssh://git@example.com/a":        false,
		"export PYTHONPATH=$PWD:$PYTHONPATH":   false,
		"# no token is needed here\nuse flake": false,
	} {
		if got := secrets.MayHold(settings); got != want {
			t.Errorf("MayHold(%q) = %v", settings, got)
		}
	}
}

func TestASignedQueryGoesWhole(t *testing.T) {
	const text = "GET https://example.com/a?page=2 and https://example.com/b?id=1&X-Amz-Signature=0f3a failed"
	if got := secrets.Replace(text, secrets.FindSignedQueries(text), ""); got != "GET https://example.com/a?page=2 and https://example.com/b? failed" {
		t.Errorf("got %s", got)
	}
}
