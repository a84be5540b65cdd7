//go:build bench && linux

package bench

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"porta/internal/task"
	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
)

// BenchmarkRelay has a real relay and worker do tasks with the real Codex. Pick-up is timed from before
// submit_task is sent until the worker's first call about the task, which it makes once it has durably
// taken it; a proxy between the two ends notes that, and its own hop counts too. Memory is read when
// both ends have been idle for three seconds: before the first task, and after the last. An idle end has
// let go of its pages, so some more tasks, each after a rest, show what getting them back costs.
func BenchmarkRelay(b *testing.B) {
	relay := relayed.Start(rig.New(b), `rate = "none"`)
	chat := relay.SignIn()
	target, err := url.Parse(relay.URL)
	relay.Must(err)
	taken, onward := make(chan time.Time, 1), httputil.NewSingleHostReverseProxy(target)
	onward.ErrorLog = log.New(io.Discard, "", 0) // The worker hangs up on its last renewal.
	link := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == task.RenewPath {
			select {
			case taken <- time.Now():
			default:
			}
		}
		onward.ServeHTTP(w, r)
	}))
	b.Cleanup(link.Close)

	home, codex := rig.New(b), model.Codex(b)
	home.OnPath(filepath.Dir(codex.Path))
	home.Env = append(home.Env, codex.KeyVar+"="+model.Key)
	home.Trust(codex.Config(model.New(b, model.Script{Commands: []string{"date >> done"}})))
	worker := relayed.StartWorker(home, link.URL, relay.WorkerToken)

	idle := func() map[string]float64 {
		time.Sleep(3 * time.Second)
		megabytes := map[string]float64{}
		for name, end := range map[string]*relayed.Daemon{"relay": relay.Daemon, "worker": worker} {
			status := end.Read(fmt.Sprintf("/proc/%d/status", end.Process().Pid))
			for field, suffix := range map[string]string{"VmRSS:": "", "RssAnon:": "-anon"} {
				_, rest, _ := strings.Cut(status, field)
				megabytes[name+suffix] = figure(home, strings.Fields(rest)[0]) * 1024 / 1e6
			}
		}
		return megabytes
	}
	fresh := idle()
	pickUp := func(rest time.Duration) float64 {
		time.Sleep(rest)
		select {
		case <-taken: // A second renewal of the task before.
		default:
		}
		began := time.Now()
		id := chat.Submit("project", "Go.").ID
		defer chat.Await(id, "succeeded")
		return (<-taken).Sub(began).Seconds() * 1000
	}
	var pickUps, rested []float64
	for b.Loop() {
		pickUps = append(pickUps, pickUp(50*time.Millisecond)) // The worker goes back to waiting.
	}
	for range 9 {
		rested = append(rested, pickUp(1500*time.Millisecond))
	}
	for name, megabytes := range idle() {
		b.ReportMetric(megabytes, name+"-MB")
	}
	b.ReportMetric(fresh["relay"], "relay-fresh-MB")
	b.ReportMetric(fresh["worker"], "worker-fresh-MB")
	b.ReportMetric(middle(pickUps), "pickup-p50-ms")
	b.ReportMetric(middle(rested), "rested-pickup-p50-ms")
	b.ReportMetric(slices.Max(pickUps), "pickup-max-ms")
	b.ReportMetric(0, "ns/op")
}
