package githelper

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"porta/internal/gitwire"
)

// lfsEvent and lfsAnswer are lines of git-lfs's protocol for custom transfer agents.
type lfsEvent struct {
	gitwire.LFSObject
	Event  string `json:"event"`
	Remote string `json:"remote"`
}

type lfsAnswer struct {
	Event string    `json:"event,omitempty"`
	OID   string    `json:"oid,omitempty"`
	Path  string    `json:"path,omitempty"`
	Error *lfsError `json:"error,omitempty"`
}

type lfsError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func lfsAgent([]string) error {
	gitDir, err := output(git("", "rev-parse", "--absolute-git-dir"))
	if err != nil {
		return err
	}
	store, err := lfsStore()
	if err != nil {
		return err
	}
	var remote string
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var event lfsEvent
		if err := in.Decode(&event); err != nil || event.Event == "terminate" {
			return err
		}
		var answer lfsAnswer
		if event.Event == "init" {
			remote = event.Remote
		} else {
			answer = lfsAnswer{Event: "complete", OID: event.OID}
			if answer.Path, err = transfer(event, gitDir, remote, store); err != nil {
				answer.Error = &lfsError{Code: 1, Message: explain(err)}
			}
		}
		if err := out.Encode(answer); err != nil {
			return err
		}
	}
}

// transfer carries out an upload or a download. For the latter it returns a file for git-lfs to check and keep.
func transfer(event lfsEvent, gitDir, remote, store string) (string, error) {
	service := gitwire.Service(event.Event)
	conn, err := open(service, gitDir, remote, "")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if service == gitwire.Upload {
		return "", copyAll(io.Discard, conn.Stream())
	}
	if err := gitwire.Send(conn, event.LFSObject); err != nil {
		return "", conn.Failure(err)
	}
	f, err := os.CreateTemp(filepath.Join(store, "tmp"), "porta-")
	if err != nil {
		return "", err
	}
	if err := errors.Join(copyAll(f, conn.Stream()), f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}
