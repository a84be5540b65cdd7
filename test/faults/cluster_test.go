package faults

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"porta/internal/store"
	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

// A cluster is a client with real servers behind a balancer.
type cluster struct {
	*client
	replicas []*replica
	db       *store.DB
	// With PostgreSQL, the first replica reaches it over the link.
	postgres *database.Server
	link     *link
}

// threeReplicas starts them on a PostgreSQL of their own, which is all that they share.
func threeReplicas(w *rig.World) *cluster { return threeReplicasOn(w, database.NewServer(w)) }

func threeReplicasOn(w *rig.World, postgres *database.Server) *cluster {
	w.Env = append(w.Env, "PGHOST="+postgres.Dir)
	c := &cluster{client: newClient(w, "postgres://porta@/postgres"), postgres: postgres, link: newLink(w, postgres.Dir)}
	db, err := store.OpenPostgres(w.Context(), postgres.Address)
	w.Must(err)
	var machines []*rig.World
	for _, host := range []string{c.link.dir, postgres.Dir, postgres.Dir} {
		machine := rig.New(w.TB)
		machine.Env = append(machine.Env, "PGHOST="+host)
		machine.Trust(w.Read("porta.toml"))
		machines = append(machines, machine)
	}
	return c.serve(db, machines...)
}

func oneServer(w *rig.World) *cluster {
	c := &cluster{client: newClient(w, "")}
	db, err := store.OpenSQLite(w.Context(), filepath.Join(w.State(), "porta.db"))
	w.Must(err)
	return c.serve(db, w)
}

func (c *cluster) serve(db *store.DB, machines ...*rig.World) *cluster {
	c.db = db
	c.Cleanup(func() { db.Close() })
	for _, machine := range machines {
		c.replicas = append(c.replicas, newReplica(machine))
	}
	c.url = served.RoundRobin(c.World, len(c.replicas), func(i int) string { return "http://" + c.replicas[i].address })
	return c
}

// A replica is a porta serve that keeps its address from one life to the next, and may live for hours.
type replica struct {
	*rig.World
	address  string
	messages *os.File
	process  *exec.Cmd
}

// lastPort is below those that the kernel hands out, and the tests have a network of their own.
var lastPort atomic.Int64

func newReplica(w *rig.World) *replica {
	messages, err := os.CreateTemp(w.Dir, "serve")
	w.Must(err)
	r := &replica{World: w, address: fmt.Sprint("127.0.0.1:", 9000+lastPort.Add(1)), messages: messages}
	r.start()
	w.Cleanup(func() {
		r.kill()
		messages.Close()
		said := w.Read(messages.Name())
		if at := max(strings.Index(said, "panic: "), strings.Index(said, "DATA RACE")); at >= 0 {
			w.Errorf("%.4000s", said[at:])
		} else if w.Failed() {
			lines := slices.DeleteFunc(strings.Split(said, "\n"), func(line string) bool { return !strings.HasPrefix(line, "porta: ") })
			w.Logf("the replica at %s last said:\n%s", r.address, strings.Join(lines[max(len(lines)-10, 0):], "\n"))
		}
	})
	r.await()
	return r
}

func (r *replica) start() {
	r.process = exec.Command(rig.Binary(), "serve", "--listen", r.address)
	r.process.Dir, r.process.Env, r.process.Stderr = r.Workspace, r.Env, r.messages
	r.Must(r.process.Start())
}

func (r *replica) await() {
	r.Eventually("the replica answers", func() bool {
		response, err := http.Get("http://" + r.address + "/healthz")
		return err == nil && response.Body.Close() == nil
	})
}

// kill fails the test if the replica had already ended by itself.
func (r *replica) kill() {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
	if r.process.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		r.Errorf("the replica at %s ended with %v", r.address, r.process.ProcessState)
	}
}
