// Tables runs the benchmarks, and prints the tables of docs/performance.md. scripts/bench starts it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
)

const (
	pagePath   = "docs/performance.md"
	recordPath = ".cache/bench.txt"
)

func main() {
	write := flag.Bool("write", false, "put the new rows in "+pagePath+", and keep the others")
	slow := flag.Bool("slow", false, "also run what takes minutes")
	from := flag.String("from", "", "run nothing, and read the benchmarks' output from `FILE`, such as "+recordPath)
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: scripts/bench [-write] [-slow] [-from FILE] [PATTERN]\n\nPATTERN, a regular expression, chooses among:")
		for _, s := range sections() {
			fmt.Fprint(os.Stderr, " ", s.name)
		}
		fmt.Fprint(os.Stderr, "\n\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	pattern, err := regexp.Compile(flag.Arg(0))
	if err != nil || flag.NArg() > 1 {
		flag.Usage()
		os.Exit(2)
	}
	chosen := slices.DeleteFunc(sections(), func(s section) bool { return !pattern.MatchString(s.name) })
	if len(chosen) == 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := tabulate(chosen, *from, *slow, *write); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// tabulate keeps whatever was measured, also after a failure or an interrupt.
func tabulate(chosen []section, from string, slow, write bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var output []byte
	var failed error
	if from == "" {
		output, failed = measure(ctx, plan(chosen, slow))
	} else {
		output, failed = os.ReadFile(from)
	}
	old, err := os.ReadFile(pagePath)
	if err != nil {
		return errors.Join(failed, err)
	}
	page, measured := string(old), parse(string(output))
	for _, s := range chosen {
		rows := tableOf(s.rows(measured))
		fmt.Printf("\n## %s\n\n%s", s.name, rows)
		page, err = rewrite(page, s.name, rows)
		failed = errors.Join(failed, err)
	}
	if write {
		err = os.WriteFile(pagePath, []byte(page), 0o644) //nolint:gosec // A page of the manual.
	}
	return errors.Join(failed, err)
}
