//go:build bench && linux

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"porta/internal/catalog"
	"porta/internal/door"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/words"
	"porta/internal/workspace"
	"porta/test/rig"
	"porta/test/served"
)

const searchConfig = `
[collections.public]
[profiles.customer]
tools = ["search"]
collections = ["public"]
` + served.NoLimits

// questionSets are XQuAD and FaQuAD, in SQuAD's layout. docs/performance.md credits them.
var questionSets = []struct{ language, file string }{{"en", "qa-en-xquad.json"}, {"pt", "qa-pt-faquad.json"}}

type paragraph struct {
	Context string
	Qas     []struct{ Question string }
}

func readParagraphs(w *rig.World, file string) (all []paragraph) {
	var set struct {
		Data []struct{ Paragraphs []paragraph }
	}
	w.Must(json.Unmarshal([]byte(w.Read(rig.Shared(w.TB, "testsets/"+file))), &set))
	for _, article := range set.Data {
		all = append(all, article.Paragraphs...)
	}
	return all
}

// shelf is the one collection of a world, opened in this process.
type shelf struct {
	*rig.World
	*library.Library
	door *door.Door
}

func newShelf(b *testing.B) shelf {
	w := rig.New(b)
	w.Trust(searchConfig)
	d, err := catalog.OpenDoor(b.Context(), state.Dir(w.State()))
	w.Must(err)
	b.Cleanup(func() { d.Close() })
	cfg, err := workspace.Workspace{Root: w.Workspace, State: state.Dir(w.State())}.Config()
	w.Must(err)
	return shelf{w, library.New(d.DB, cfg), d}
}

func (s shelf) publish(files []library.File) {
	ctx := s.Context()
	r, _, err := s.Add(ctx, library.Proposal{Door: s.door, Caller: policy.OwnerIn(s.Workspace), Collection: "public"}, files)
	s.Must(err)
	if r, err = s.door.Approve(ctx, r.ID, door.Approval{Hash: r.Hash, By: "owner"}); err != nil || r.State != request.Done {
		s.Fatal(r, err)
	}
}

func (s shelf) find(question string) []library.Result {
	results, err := s.Search(s.Context(), []string{"public"}, question)
	s.Must(err)
	return results
}

// BenchmarkRecall publishes each paragraph of both sets as a document with no title, in one collection,
// and counts the questions whose own paragraph is the source of the first result, and of one of the five.
func BenchmarkRecall(b *testing.B) {
	s := newShelf(b)
	name := func(set, i int) string { return fmt.Sprintf("%d/p%d.txt", set, i) }
	var sets [][]paragraph
	var files []library.File
	for set, q := range questionSets {
		sets = append(sets, readParagraphs(s.World, q.file))
		for i, p := range sets[set] {
			files = append(files, library.File{Name: name(set, i), Data: []byte(p.Context)})
		}
	}
	s.publish(files)
	recall := func(label string, set int, typed func(string) string) {
		var asked, first, found float64
		for i, p := range sets[set] {
			for _, qa := range p.Qas {
				rank := slices.IndexFunc(s.find(typed(qa.Question)), func(r library.Result) bool { return r.Source == name(set, i) })
				if asked++; rank == 0 {
					first++
				}
				if rank >= 0 {
					found++
				}
			}
		}
		b.ReportMetric(first/asked, label+"-recall@1")
		b.ReportMetric(found/asked, label+"-recall@5")
	}
	for b.Loop() {
		recall("en", 0, strings.Clone)
		recall("pt", 1, strings.Clone)
		recall("pt-unaccented", 1, words.Fold)
	}
}

// BenchmarkSearch asks every question once, from a cold start, of 100,000 passages. They are drawn from the sets' own
// sentences, so a question's words are far commoner than in a real collection of that size. "search-cpu" is the
// processor time of one search in this process, and "call" is the time of a whole POST /v1/calls to porta serve.
func BenchmarkSearch(b *testing.B) {
	const requests, documents, sections = 4, 250, 100
	s, random := newShelf(b), rand.New(rand.NewPCG(1, 2))
	var questions []string
	sentences := make([][]string, len(questionSets))
	for set, q := range questionSets {
		for _, p := range readParagraphs(s.World, q.file) {
			sentences[set] = append(sentences[set], strings.SplitAfter(strings.Join(strings.Fields(p.Context), " "), ". ")...)
			for _, qa := range p.Qas {
				questions = append(questions, qa.Question)
			}
		}
	}
	random.Shuffle(len(questions), func(i, j int) { questions[i], questions[j] = questions[j], questions[i] })

	start := time.Now()
	for r := range requests {
		files := make([]library.File, documents)
		for d := range files {
			from := sentences[d%len(sentences)]
			files[d].Name = fmt.Sprintf("%d/%d.md", r, d)
			for section := range sections {
				var text string
				for len(text) < 500 {
					text += from[random.IntN(len(from))] + " "
				}
				files[d].Data = fmt.Appendf(files[d].Data, "## s%d\n\n%s\n\n", section, text)
			}
		}
		s.publish(files)
	}
	publishing := time.Since(start)

	measure := func(label string, clock int32, ask func(question string)) {
		took := make([]time.Duration, len(questions))
		for i, question := range questions {
			start := readClock(b, clock)
			ask(question)
			took[i] = readClock(b, clock) - start
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2].Seconds()*1000, label+"-p50-ms")
		b.ReportMetric(took[len(took)*99/100].Seconds()*1000, label+"-p99-ms")
	}
	conversation := served.Start(s.World, searchConfig).Open("A-1", "customer")
	for b.Loop() {
		measure("search-cpu", unix.CLOCK_PROCESS_CPUTIME_ID, func(question string) { s.find(question) })
		measure("call", unix.CLOCK_MONOTONIC, func(question string) { conversation.Call("search", served.Object{"query": question}).Is("done") })
	}
	b.ReportMetric(publishing.Seconds(), "publish-s")
}

func readClock(b *testing.B, clock int32) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}
