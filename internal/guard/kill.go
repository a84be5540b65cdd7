package guard

import (
	"slices"
	"strconv"
	"strings"
)

const killInstead = "stop only what you started, by the id that $! gave you then; if a port is taken, use another, or ask the owner"

func (sh *shell) kill(c command) {
	signal, targets := splitSignal(c.args)
	if slices.Contains([]string{"0", "l", "L", "-list", "-table", "-help", "-version"}, signal) {
		return
	}
	for _, target := range targets {
		id := strings.TrimPrefix(target, "-") // a process group goes by its leader
		pid, err := strconv.Atoi(id)
		switch {
		case target == "--" || target == "" || id == ownPID || strings.HasPrefix(target, "%"):
		case err != nil:
			sh.refuse(c, "it kills whatever a name or a search turns up, which may be someone else's", killInstead)
		case target == "-1" || pid == 0:
			sh.refuse(c, "it kills a whole set of processes, whoever started them", killInstead)
		case len(ancestry(pid)) == 0:
			sh.refuse(c, "no process "+id+" is to be seen, and its id may pass to someone else's", "if it has ended, leave the kill out; otherwise "+killInstead)
		case !sh.agent.started(pid):
			sh.refuse(c, "process "+id+" is not one that you started", killInstead)
		}
	}
}

// splitSignal takes the signal off kill's arguments. Only the first can be
// one: a later -1 means every process.
func splitSignal(args []string) (signal string, targets []string) {
	switch {
	case len(args) > 1 && (args[0] == "-s" || args[0] == "-n" || args[0] == "--signal"):
		return args[1], args[2:]
	case len(args) > 0 && strings.HasPrefix(args[0], "-"):
		return args[0][1:], args[1:]
	}
	return "", args
}

func (sh *shell) killByName(c command) {
	o := parse(c.args, "-P --parent")
	onlyAsks := slices.Contains(c.args, "-0") || slices.Contains(c.args, "--help") || c.name == "fuser" && !o.has("-k", "--kill")
	ownChildren := c.name == "pkill" && slices.Equal(o.values("-P", "--parent"), []string{ownPID})
	if !onlyAsks && !ownChildren {
		sh.refuse(c, "it kills by name or by port, which may hit someone else's process", killInstead)
	}
}
