package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A run is one start of a package's test binary.
type run struct {
	pattern string // For -test.bench.
	count   string // For -test.benchtime, if not 1x.
	dir     string // The package, if not test/bench.
	flags   []string
	slow    bool
	// longLog marks those that share a process, so that a million lines are written once.
	longLog bool
}

func plan(chosen []section, slow bool) (runs []run) {
	for _, s := range chosen {
		for _, r := range s.runs {
			if slow && r.longLog {
				r.flags = []string{"-slow"}
			}
			switch last := len(runs) - 1; {
			case r.slow && !slow:
			case r.longLog && last >= 0 && runs[last].longLog:
				runs[last].pattern += "|" + r.pattern
			default:
				runs = append(runs, r)
			}
		}
	}
	return runs
}

// measure returns the output of all the runs, which it also shows and records. One that fails stops no other.
func measure(ctx context.Context, runs []run) (output []byte, failed error) {
	binaries, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(binaries)
	if err := os.MkdirAll(filepath.Dir(recordPath), 0o750); err != nil {
		return nil, err
	}
	record, err := os.Create(recordPath)
	if err != nil {
		return nil, err
	}
	defer record.Close()
	var all bytes.Buffer
	began := time.Now()
	for i, r := range runs {
		fmt.Fprintf(os.Stderr, "\n[%d/%d, after %v] %s\n", i+1, len(runs), time.Since(began).Round(time.Second), r.pattern)
		if err := r.start(ctx, binaries, io.MultiWriter(&all, record, os.Stderr)); err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w; the rows that it did not measure stay as they were", r.pattern, err))
		}
	}
	fmt.Fprintf(os.Stderr, "\nThat took %v. The output is in %s.\n", time.Since(began).Round(time.Second), recordPath)
	return all.Bytes(), failed
}

func (r run) start(ctx context.Context, binaries string, output io.Writer) error {
	dir := cmp.Or(r.dir, "test/bench")
	execute := func(dir, program string, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
		return cmd.Run()
	}
	binary := filepath.Join(binaries, filepath.Base(dir)+".test")
	if _, err := os.Stat(binary); err != nil {
		if err := execute(dir, "go", "test", "-c", "-tags", "bench", "-o", binary); err != nil {
			return err
		}
	}
	return execute(dir, binary, append([]string{"-test.run=^$", "-test.bench=" + r.pattern, "-test.benchtime=" + cmp.Or(r.count, "1x")}, r.flags...)...)
}

// A result is one line of a benchmark's output.
type result struct {
	name    string // Without "Benchmark", and without the number of processors.
	figures map[string]float64
}

// get returns NaN for what was not measured.
func (r result) get(unit string) float64 {
	if figure, ok := r.figures[unit]; ok {
		return figure
	}
	return math.NaN()
}

type results []result

func parse(output string) (all results) {
	shape := regexp.MustCompile(`^Benchmark(\S+?)(?:-\d{1,3})?\s+\d+\s+(-?\d.*)`)
	for line := range strings.Lines(output) {
		found := shape.FindStringSubmatch(line)
		if found == nil {
			continue
		}
		r := result{name: found[1], figures: map[string]float64{}}
		for fields := strings.Fields(found[2]); len(fields) > 1; fields = fields[2:] {
			if figure, err := strconv.ParseFloat(fields[0], 64); err == nil {
				r.figures[fields[1]] = figure
			}
		}
		all = append(all, r)
	}
	return all
}

// of returns the last result with a name, or one without figures.
func (all results) of(name string) (last result) {
	for _, r := range all {
		if r.name == name {
			last = r
		}
	}
	return last
}

// under returns the results whose names begin with a prefix, without it.
func (all results) under(prefix string) (some results) {
	for _, r := range all {
		if rest, ok := strings.CutPrefix(r.name, prefix); ok {
			r.name = rest
			some = append(some, r)
		}
	}
	return some
}
