//go:build bench

package bench

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"porta/test/rig"
)

const gibibyte = 1 << 30

// proxied returns a World whose porta.toml is toml, with the server's URL and address filled in.
func proxied(b *testing.B, s *httptest.Server, toml string) *rig.World {
	b.Helper()
	b.Cleanup(s.Close)
	w := rig.New(b)
	w.Env = append(w.Env, "KEY=sk-"+rand.Text()+rand.Text())
	if s.TLS != nil {
		authority := filepath.Join(w.Dir, "authority.pem")
		w.Write(authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
		w.Env = append(w.Env, "SSL_CERT_FILE="+authority, "CURL_CA_BUNDLE="+authority)
	}
	w.Trust(strings.NewReplacer("URL", s.URL, "ADDRESS", s.Listener.Addr().String()).Replace(toml))
	return w
}

const keyedAPI = "[apis.a]\nurl = 'URL'\nsecret = { env = 'KEY' }\nallow = ['GET /', 'POST /']\n"

func moveGibibyte(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		_, _ = io.Copy(io.Discard, r.Body)
		return
	}
	block := make([]byte, 1<<20)
	rand.Read(block)
	w.Header().Set("Content-Length", strconv.Itoa(gibibyte))
	for range gibibyte / len(block) {
		_, _ = w.Write(block)
	}
}

// peakOfPorta runs script inside a run, and returns its output and the sum, in
// MB, of the peak resident memory of porta's own processes.
func peakOfPorta(w *rig.World, script string) (output string, megabytes float64) {
	cmd := w.Command("porta", "run", "--", "sh", "-c", script+"; touch finished; cat")
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	wait := w.Start(cmd)
	w.Eventually("the script has finished", func() bool { return w.Exists("finished") })
	self, err := os.Stat(rig.Binary())
	w.Must(err)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	counted := 0
	for _, process := range processes {
		if exe, err := os.Stat(process + "/exe"); err == nil && os.SameFile(exe, self) {
			_, peak, _ := strings.Cut(w.Read(process+"/status"), "VmHWM:")
			megabytes, counted = megabytes+figure(w, strings.Fields(peak)[0])*1024/1e6, counted+1
		}
	}
	if counted < 2 {
		w.Fatalf("found %d of porta's processes, and there is one outside the walls and one inside", counted)
	}
	w.Must(stdin.Close())
	output = wait().OK().Line()
	w.Must(os.Remove(w.Path("finished")))
	return output, megabytes
}

func figure(w *rig.World, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	w.Must(err)
	return value
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkProxyGibibyte moves 1 GiB over loopback with curl, confined and not.
func BenchmarkProxyGibibyte(b *testing.B) {
	const (
		curl   = `curl -fsS -o /dev/null -w '%{time_total}' `
		signed = curl + `-H "Authorization: Bearer $KEY" `
	)
	for _, c := range []struct {
		name, toml, command string
		start               func(http.Handler) *httptest.Server
	}{
		{"open", "[network]\nopen = ['ADDRESS']", curl, httptest.NewServer},
		{"read", "[network]\nread = ['ADDRESS']", curl, httptest.NewServer},
		{"read-tls", "[network]\nread = ['ADDRESS']", curl, httptest.NewTLSServer},
		{"scrubbed", keyedAPI, signed, httptest.NewServer},
		{"scrubbed-tls", keyedAPI, signed, httptest.NewTLSServer},
		{"upload", keyedAPI, "head -c 1G /dev/zero | " + signed + "-X POST -T - ", httptest.NewServer},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := c.start(http.HandlerFunc(moveGibibyte))
			w := proxied(b, s, c.toml)
			var free, confined, peaks []float64
			for b.Loop() {
				free = append(free, figure(w, w.Shell(c.command+s.URL).OK().Line()))
				seconds, peak := peakOfPorta(w, c.command+s.URL)
				confined, peaks = append(confined, figure(w, seconds)), append(peaks, peak)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(gibibyte/1e6/middle(free), "unconfined-MB/s")
			b.ReportMetric(gibibyte/1e6/middle(confined), "porta-MB/s")
			b.ReportMetric(middle(free)/middle(confined), "of-unconfined")
			b.ReportMetric(slices.Max(peaks), "peak-MB")
		})
	}
}

// firstByte prints the median milliseconds from sending a request of the given
// size to reading the first byte of its reply's body, on a kept connection.
const firstByte = `python3 -c '
import http.client, json, os, socket, statistics, sys, time
url, size = sys.argv[1:]
c = (http.client.HTTPSConnection if url.startswith("https") else http.client.HTTPConnection)(url.split("/")[2])
turn = {"role": "user", "content": [{"type": "input_text", "text": "A line of a file.\n" * 50}]}
body, times = json.dumps({"stream": True, "input": [turn] * int(size)}).encode(), []
for _ in range(100):
    time.sleep(0.01)
    start = time.perf_counter()
    c.request("POST", "/", body, {"Authorization": "Bearer " + os.environ["KEY"]})
    reply = c.getresponse()
    assert reply.read(1) == b"d"
    times.append(time.perf_counter() - start)
    reply.read()
print(1000 * statistics.median(times))' `

// BenchmarkProxyFirstByte times a metered, streamed reply's first byte, confined and not.
func BenchmarkProxyFirstByte(b *testing.B) {
	stream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"type":"response.output_text.delta","delta":"Hello"}`+"\n\n")
		w.(http.Flusher).Flush()
		fmt.Fprint(w, `data: {"type":"response.completed","response":{"usage":{"input_tokens":9,"output_tokens":1}}}`+"\n\n")
	})
	for _, c := range []struct {
		name      string
		kilobytes int
		start     func(http.Handler) *httptest.Server
	}{{"1kB", 1, httptest.NewServer}, {"1kB-tls", 1, httptest.NewTLSServer}, {"100kB-tls", 100, httptest.NewTLSServer}} {
		b.Run(c.name, func(b *testing.B) {
			s := c.start(stream)
			w := proxied(b, s, keyedAPI+"meter = 'openai'")
			script := fmt.Sprint(firstByte, s.URL, " ", c.kilobytes)
			var free, confined []float64
			for b.Loop() {
				free = append(free, figure(w, w.Shell(script).OK().Line()))
				confined = append(confined, figure(w, w.Run(script).OK().Line()))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(middle(free), "unconfined-ms")
			b.ReportMetric(middle(confined)-middle(free), "added-ms")
		})
	}
}

// BenchmarkProxyFlood has a run open 900 connections, ask for 1 GiB on each, and read none of it.
func BenchmarkProxyFlood(b *testing.B) {
	const flood = `python3 -c '
import http.client, sys, time
held = []
for _ in range(900):
    try:
        held.append(http.client.HTTPSConnection(sys.argv[1], context=held[0]._context if held else None))
        held[-1].request("GET", "/")
    except OSError:
        pass
time.sleep(1)' `
	s := httptest.NewUnstartedServer(http.HandlerFunc(moveGibibyte))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	w := proxied(b, s, keyedAPI)
	for b.Loop() {
		_, peak := peakOfPorta(w, flood+s.Listener.Addr().String())
		b.ReportMetric(peak, "peak-MB")
	}
	b.ReportMetric(0, "ns/op")
}
