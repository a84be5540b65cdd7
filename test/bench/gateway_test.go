//go:build bench && linux

package bench

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"porta/test/rig"
	"porta/test/served"
)

// mcpbench is the folder of its three programs, built: a server, a bare reverse proxy and a client.
type mcpbench struct {
	*rig.World
	bin string
}

// mcpbenchBin is built once for all the benchmarks.
var mcpbenchBin string

func buildMCPBench(b *testing.B) mcpbench {
	if mcpbenchBin == "" {
		dir := rig.New(lasting{b}).Dir
		build := exec.Command("go", "build", "-o", dir+"/bin/", "./...")
		build.Dir = rig.Shared(b, "mcpbench")
		build.Env = append(os.Environ(), "GOCACHE="+dir+"/cache") // The machine's is read-only here.
		if output, err := build.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		mcpbenchBin = dir + "/bin"
	}
	return mcpbench{rig.New(b), mcpbenchBin}
}

// target is a process that serves the tool.
type target struct {
	name, url string
	pid       int
	flags     []string
}

// start runs a server, whose command line has ADDRESS or PORT for where it listens.
func (m mcpbench) start(name string, command ...string) target {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	m.Must(err)
	address := free.Addr().String()
	m.Must(free.Close())
	for i, word := range command {
		command[i] = strings.NewReplacer("ADDRESS", address, "PORT", strings.TrimPrefix(address, "127.0.0.1:")).Replace(word)
	}
	cmd := exec.CommandContext(m.Context(), command[0], command[1:]...)
	m.Must(cmd.Start())
	m.Cleanup(func() { _ = cmd.Wait() })
	m.Eventually(name+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return target{name: name, url: "http://" + address + "/mcp", pid: cmd.Process.Pid}
}

// porta serves echo and "change", which is echo as a write, among so many tools and conversations.
func (m mcpbench) porta(name, server string, tools, conversations int) target {
	const rules = "mcp = 'bench'\nname = 'echo'\ntrusted = true\nrequire = [\"args.text != '' && caller.account != ''\"]\nquota = '100000000/day'\n"
	toml, listed := served.NoLimits+"[mcp.bench]\n"+server+"\n[tools.change]\neffect = 'write'\n"+rules, "'change'"
	for i := range tools {
		tool := strings.TrimSuffix(fmt.Sprint("echo_", i), "_0")
		toml, listed = toml+"[tools."+tool+"]\neffect = 'read'\n"+rules, listed+", '"+tool+"'"
	}
	g := served.Start(rig.New(m.TB), toml+"[profiles.p]\ntools = ["+listed+"]\n")
	var token string
	for i := range conversations {
		token = g.Open(fmt.Sprint("A-", i), "p").Agent
		request := `{"jsonrpc":"2.0","id":1,"method":"ping"}`
		if i%1000 == 0 {
			request = strings.Replace(request, "ping", "tools/list", 1)
		}
		g.Do(token, "POST", "/mcp", request).Is(200)
	}
	return target{name, g.URL + "/mcp", g.Process().Pid, []string{"-header", "Authorization: Bearer " + token}}
}

// compare loads each target in turn, so many times over, and reports the medians.
func (m mcpbench) compare(b *testing.B, rounds, size, calls int, targets ...target) (cpu, rate map[string]float64) {
	cpus, rates := map[string][]float64{}, map[string][]float64{}
	for range rounds {
		for _, t := range targets {
			figures := rig.Decode[map[string]float64](m.Exec(m.bin+"/load", append([]string{
				"-url", t.url, "-pid", strconv.Itoa(t.pid), "-conns", "32", "-size", strconv.Itoa(size), "-calls", strconv.Itoa(calls),
			}, t.flags...)...).OK())
			cpus[t.name], rates[t.name] = append(cpus[t.name], figures["cpu_us_per_call"]), append(rates[t.name], figures["calls_per_s"])
		}
	}
	cpu, rate = map[string]float64{}, map[string]float64{}
	for _, t := range targets {
		cpu[t.name], rate[t.name] = slices.Sorted(slices.Values(cpus[t.name]))[rounds/2], slices.Sorted(slices.Values(rates[t.name]))[rounds/2]
		b.ReportMetric(cpu[t.name], t.name+"-cpu-µs")
		b.ReportMetric(rate[t.name], t.name+"-calls/s")
	}
	b.ReportMetric(0, "ns/op")
	return cpu, rate
}

// BenchmarkGateway makes calls through porta serve, with a require, a quota and the log
// on, beside a bare reverse proxy and mcp-proxy. Run it with -benchtime 1x.
func BenchmarkGateway(b *testing.B) {
	overHTTP := func(b *testing.B) (m mcpbench, floor target, server string) {
		m = buildMCPBench(b)
		echo := m.start("echo", m.bin+"/echo", "-listen", "ADDRESS")
		return m, m.start("floor", m.bin+"/floor", "-listen", "ADDRESS", "-upstream", echo.url), "url = '" + echo.url + "'"
	}
	for _, load := range []struct {
		name, tool          string
		rounds, size, calls int
	}{{"read", "echo", 9, 100, 20_000}, {"read-100KB", "echo", 3, 96_000, 3000}, {"write", "change", 3, 100, 5000}, {"write-100KB", "change", 3, 96_000, 1000}} {
		b.Run(load.name, func(b *testing.B) {
			m, floor, server := overHTTP(b)
			porta := m.porta("porta", server, 1, 1)
			porta.flags = append(porta.flags, "-tool", load.tool)
			cpu, _ := m.compare(b, load.rounds, load.size, load.calls, floor, porta)
			b.ReportMetric(cpu["porta"]/cpu["floor"], "cpu/floor")
		})
	}
	b.Run("stdio", func(b *testing.B) {
		m := buildMCPBench(b)
		script := rig.Need(b, filepath.Join(rig.Repository(), "test/tools/node_modules/.bin/mcp-proxy"))
		peer := m.start("mcp-proxy", rig.Need(b, filepath.Join(rig.Repository(), ".cache/node24/bin/node")), script,
			"--host", "127.0.0.1", "--port", "PORT", "--server", "stream", "--", m.bin+"/echo")
		_, rate := m.compare(b, 3, 100, 4000, peer, m.porta("porta", "command = ['"+m.bin+"/echo']", 1, 1))
		b.ReportMetric(rate["porta"]/rate["mcp-proxy"], "rate/mcp-proxy")
	})
	b.Run("crowded", func(b *testing.B) {
		m, _, server := overHTTP(b)
		crowded := m.porta("crowded", server, 1000, 10_000)
		cpu, _ := m.compare(b, 3, 100, 20_000, m.porta("alone", server, 1, 1), crowded)
		b.ReportMetric(cpu["crowded"]/cpu["alone"], "cpu/alone")
		var kB float64
		_, status, _ := strings.Cut(m.Read(fmt.Sprintf("/proc/%d/status", crowded.pid)), "VmHWM:")
		_, err := fmt.Sscan(status, &kB)
		m.Must(err)
		b.ReportMetric(kB/1000, "peak-MB")
	})
}
