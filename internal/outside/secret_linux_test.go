package outside

import (
	"testing"

	"porta/internal/config"
)

func TestACredentialsCommandMayLeaveAnAgentBehind(t *testing.T) {
	cfg := config.Default(config.Place{Root: t.TempDir()})
	// The agent keeps the output open, and ends when porta closes that.
	const script = `echo hunter2; while sleep 0.1 && printf ' '; do :; done &`
	if secret, err := Secret(t.Context(), cfg, config.Secret{Command: []string{"sh", "-c", script}}); secret != "hunter2" {
		t.Errorf("got %q, %v", secret, err)
	}
	if _, err := Secret(t.Context(), cfg, config.Secret{Command: []string{"sh", "-c", "echo hunter2; exit 1"}}); err == nil {
		t.Error("a command that failed gave a credential")
	}
}
