package gateway

import (
	"bytes"
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "write docs/reference/openapi.json")

// The end-to-end tests hold every reply that they get to the same file.
func TestPublishedDocumentIsTheRoutes(t *testing.T) {
	const published = "../../docs/reference/openapi.json"
	want, err := describeAPI(new(gateway).routes())
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(published, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(published); err != nil || !bytes.Equal(got, want) {
		t.Errorf("docs/reference/openapi.json is not what the routes say (%v): run go test ./internal/gateway -update", err)
	}
}
