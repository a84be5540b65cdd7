package relay

import (
	"testing"

	"porta/test/relayed"
	"porta/test/rig"
)

func TestSignIn(t *testing.T) {
	relayed.Start(rig.New(t), "").SignIn().Status()
}
