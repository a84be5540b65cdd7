package push

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/gitwire"
	"porta/internal/mirror"
)

// maxCommand bounds one command of a fetch: enough to want a few hundred thousand refs.
const maxCommand = 16 << 20

// fetch plays a server of git's protocol version 2. Refs come from the remote as
// they are now, and objects from the mirror, which first gets those it lacks. So
// of all that the agent says, only the ids that it wants reach the remote.
func fetch(ctx context.Context, m *mirror.Mirror, in io.Reader, out io.Writer) error {
	refs, err := m.List(ctx)
	if err != nil {
		return err
	}
	var anyID string
	if len(refs) > 0 {
		anyID = refs[0].ID
	}
	if err := gitwire.WritePackets(out, []string{"version 2", "ls-refs", "fetch=shallow filter", "object-format=" + mirror.Format(anyID)}); err != nil {
		return err
	}
	for commands := bufio.NewReader(in); err == nil; {
		var c command
		switch c, err = readCommand(commands); {
		case errors.Is(err, io.EOF), err == nil && c.name == "":
			return nil
		case err != nil:
		case c.name == "ls-refs":
			err = gitwire.WritePackets(out, advertise(refs))
		case c.name == "fetch" && len(c.wants) > 0:
			if err = m.Fetch(ctx, c.wants); err == nil {
				err = m.UploadPack(ctx, &c.raw, out)
			}
		default:
			err = errors.New("that is not a command of a fetch")
		}
	}
	return err
}

// advertise lists every ref. git passes over those it did not ask for.
func advertise(refs mirror.Refs) []string {
	var lines []string
	for _, ref := range refs {
		line := ref.ID + " " + ref.Name
		if ref.Target != "" {
			line += " symref-target:" + ref.Target
		}
		if ref.Peeled != "" {
			line += " peeled:" + ref.Peeled
		}
		lines = append(lines, line)
	}
	return lines
}

type command struct {
	name  string // "" if the client has finished
	wants []string
	raw   bytes.Buffer
}

func readCommand(r io.Reader) (c command, err error) {
	r = io.TeeReader(r, &c.raw)
	for c.raw.Len() < maxCommand {
		line, flush, err := gitwire.ReadPacket(r)
		if err != nil || flush {
			return c, err
		}
		if name, ok := strings.CutPrefix(line, "command="); ok {
			c.name = name
		} else if id, ok := strings.CutPrefix(line, "want "); ok && gitrepo.IsID(id) {
			c.wants = append(c.wants, id)
		}
	}
	return c, fmt.Errorf("a command of a fetch is longer than %d MiB", maxCommand>>20)
}
