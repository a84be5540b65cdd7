package release

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"porta/test/rig"
)

// An image is the last stage of deploy/Containerfile, played by bubblewrap: an empty, read-only root with what the stage copies.
type image struct {
	*rig.World
	options, entrypoint, cmd []string
}

func newImage(w *rig.World) image {
	file := w.Read(rig.Repository() + "/deploy/Containerfile")
	_, goVersion, _ := strings.Cut(w.Read(rig.Repository()+"/go.mod"), "\ngo ")
	if from := "golang:" + strings.Fields(goVersion)[0] + " "; !strings.Contains(file, from) {
		w.Errorf("the image is not built with go.mod's %s", from)
	}
	i := image{World: w, options: []string{"--unshare-user", "--die-with-parent", "--clearenv", "--dev", "/dev", "--proc", "/proc"}}
	_, stage, _ := strings.Cut(file, "FROM scratch\n")
	for line := range strings.Lines(stage) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch words := strings.Fields(rest); instruction {
		case "COPY":
			i.copy(words[len(words)-2], words[len(words)-1], strings.Contains(rest, "--chown"))
		case "USER":
			user, group, _ := strings.Cut(rest, ":")
			i.options = append(i.options, "--uid", user, "--gid", group)
		case "ENV":
			i.options = append(append(i.options, "--setenv"), strings.SplitN(rest, "=", 2)...)
		case "WORKDIR":
			i.options = append(i.options, "--ro-bind", w.Workspace, rest, "--chdir", rest)
		case "ENTRYPOINT":
			w.Must(json.Unmarshal([]byte(rest), &i.entrypoint))
		case "CMD":
			w.Must(json.Unmarshal([]byte(rest), &i.cmd))
		case "VOLUME", "EXPOSE":
		default:
			w.Fatalf("the test cannot play %q", line)
		}
	}
	return i
}

func (i *image) copy(from, to string, owned bool) {
	switch from {
	case "/porta":
		from = unpack(i.World) + "/bin/porta"
	case "/empty":
		from = i.Dir + "/image" + to
		i.Must(os.MkdirAll(from, 0o755))
	}
	i.options = append(i.options, map[bool]string{true: "--bind", false: "--ro-bind"}[owned], from, to)
}

func (i image) start(args []string) (*os.Process, func() rig.Result) {
	if len(args) == 0 {
		args = i.cmd
	}
	cmd := i.Command(rig.Need(i, "bwrap"), slices.Concat(i.options, []string{"--remount-ro", "/"}, i.entrypoint, args)...)
	wait := i.Start(cmd)
	return cmd.Process, wait
}

func TestTheImagesCommandsWorkInAnEmptyRoot(t *testing.T) {
	w := newWorld(t)
	i := newImage(w)
	_, toml, _ := strings.Cut(guide(w), "```toml\n")
	toml, _, _ = strings.Cut(toml, "```")
	w.Write("porta.toml", toml)
	w.Unprivileged()

	_, wait := i.start(nil)
	wait().Fails().Says("trust")
	served := 0
	for _, line := range shown(w, "docker run ") {
		options, args, _ := strings.Cut(line+" ", " porta ")
		process, wait := i.start(strings.Fields(args))
		_, published, isServer := strings.Cut(options, "-p ")
		if !isServer {
			wait().OK()
			continue
		}
		port := strings.Split(published, ":")[1]
		w.Eventually("the container answers at "+port, func() bool {
			reply, err := http.Get("http://127.0.0.1:" + port + "/healthz")
			return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
		})
		w.Must(process.Kill())
		wait()
		served++
	}
	if served != 2 {
		t.Errorf("the guide starts %d servers, want the gateway and the relay", served)
	}
}
