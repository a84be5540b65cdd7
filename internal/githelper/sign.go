package githelper

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"porta/internal/gitwire"
)

// signer plays gpg to git, which embeds whatever kind of signature it is given.
func signer(args []string) error {
	if !slices.Contains(args, "-bsau") { // Verifying needs no secret.
		gpg := exec.Command("gpg", args...)
		gpg.Stdin, gpg.Stdout, gpg.Stderr = os.Stdin, os.Stdout, os.Stderr
		return gpg.Run()
	}
	conn, err := gitwire.Dial(gitwire.SignSocket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SendStream(func(w io.Writer) error { return copyAll(w, os.Stdin) }); err != nil {
		return conn.Failure(err)
	}
	if err := copyAll(os.Stdout, conn.Stream()); err != nil {
		return err
	}
	_, err = fmt.Fprint(os.Stderr, "\n[GNUPG:] SIG_CREATED \n")
	return err
}
