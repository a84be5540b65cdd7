package push

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"porta/internal/gitrepo"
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
	if err := writePackets(out, []string{"version 2", "ls-refs", "fetch=shallow filter", "object-format=" + mirror.Format(anyID)}); err != nil {
		return err
	}
	for commands := bufio.NewReader(in); err == nil; {
		var c command
		switch c, err = readCommand(commands); {
		case errors.Is(err, io.EOF), err == nil && c.name == "":
			return nil
		case err != nil:
		case c.name == "ls-refs":
			err = writePackets(out, advertise(refs))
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

// writePackets writes lines in git's framing, and the packet that ends them.
func writePackets(w io.Writer, lines []string) error {
	out := bufio.NewWriter(w)
	for _, line := range lines {
		fmt.Fprintf(out, "%04x%s\n", len("0000\n")+len(line), line)
	}
	fmt.Fprint(out, "0000")
	return out.Flush()
}

type command struct {
	name  string // "" if the client has finished
	wants []string
	raw   bytes.Buffer
}

func readCommand(r io.Reader) (c command, err error) {
	const headSize, flush, delimiter = 4, 0, 1
	r = io.TeeReader(r, &c.raw)
	for c.raw.Len() < maxCommand {
		var head [headSize]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return c, err
		}
		size, err := strconv.ParseUint(string(head[:]), 16, 16)
		switch {
		case err == nil && size == flush:
			return c, nil
		case err == nil && size == delimiter:
			continue
		case err != nil || size < headSize:
			return c, errors.New("that is not git's protocol")
		}
		body := make([]byte, size-headSize)
		if _, err := io.ReadFull(r, body); err != nil {
			return c, err
		}
		line := strings.TrimSuffix(string(body), "\n")
		if name, ok := strings.CutPrefix(line, "command="); ok {
			c.name = name
		} else if id, ok := strings.CutPrefix(line, "want "); ok && gitrepo.IsID(id) {
			c.wants = append(c.wants, id)
		}
	}
	return c, fmt.Errorf("a command of a fetch is longer than %d MiB", maxCommand>>20)
}
