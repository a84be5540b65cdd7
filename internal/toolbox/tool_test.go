package toolbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/toolbox"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

// server gives every tool one schema, and answers a lookup with the record of its id.
type server struct {
	schema  string
	records map[string]string
}

func (s server) Definition(context.Context, string, string) (*toolbox.Definition, error) {
	return &toolbox.Definition{JSON: []byte(`{"inputSchema":` + s.schema + `}`), Digest: "pinned"}, nil
}

func (s server) Call(_ context.Context, _, _ string, args json.RawMessage) ([]byte, error) {
	if record, found := s.records[string(args)]; found {
		return []byte(`{"structuredContent":` + record + `}`), nil
	}
	return nil, errors.New("not found")
}

// boxOf returns a box whose one tool, t, has the given rules.
func boxOf(t *testing.T, s server, rules string) *toolbox.Box {
	t.Helper()
	cfg, err := config.Parse([]byte("[mcp.s]\nurl = 'http://127.0.0.1:9/mcp'\n[tools.t]\nmcp = 's'\n"+rules), config.Place{Root: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return toolbox.New(cfg, toolbox.Sources{Servers: s})
}

func decide(t *testing.T, box *toolbox.Box, args string) policy.Decision {
	t.Helper()
	return door.Try(t.Context(), box.List("")[0], request.Call{Tool: "t", Args: []byte(args)})
}

// doubling is a schema that applies 2ⁿ parts to any value.
func doubling(n int) string {
	defs := fmt.Appendf(nil, `"d%d":{}`, n)
	for i := range n {
		defs = fmt.Appendf(defs, `,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	return `{"$ref":"#/$defs/d0","$defs":{` + string(defs) + `}}`
}

func TestArgumentsAgainstASchema(t *testing.T) {
	const (
		nested = `{"properties":{"to":{"anyOf":[{"$ref":"#/$defs/a~1b"},{"type":"null"}]}},"$defs":{"a/b":{"properties":{"host":{"type":"string"}}}}}`
		tree   = `{"$id":"urn:node","properties":{"name":{"type":"string"},"children":{"items":{"$ref":"#"}}}}`
		ahead  = `{"properties":{"to":{"type":"string","pattern":"^(?!\\.)\\S+@\\S+$"}}}`
		older  = `{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"n":{"type":"integer"}}}`
		force  = `require = ["!has(args.force)"]`
	)
	for _, c := range []struct{ name, schema, rules, args, refusal string }{
		{"behind a reference", nested, "", `{"to":{"host":"a"}}`, ""},
		{"another case behind a reference", nested, "", `{"to":{"HOST":"a"}}`, "must be spelt host"},
		{"a tree", tree, "", `{"children":[{"children":[{"name":"a"}]}]}`, ""},
		{"another case in a tree", tree, "", `{"children":[{"children":[{"Name":1}]}]}`, "must be spelt name"},
		{"a key that nothing names", `{}`, force, `{"Other":true}`, ""},
		{"another case than a rule's", `{}`, force, `{"Force":true}`, "must be spelt force"},
		{"a lookahead", ahead, "", `{"to":"owner@example.com"}`, ""},
		{"the type beside a lookahead", ahead, "", `{"to":1}`, "do not fit"},
		{"a plain pattern", `{"properties":{"id":{"pattern":"^R-"}}}`, "", `{"id":"X"}`, "do not fit"},
		{"an older draft", older, "", `{"n":1}`, ""},
		{"a misfit in an older draft", older, "", `{"n":"1"}`, "do not fit"},
		{"a little doubling", doubling(4), "", `{}`, ""},
		{"endless doubling", doubling(60), "", `{}`, "too intricate"},
		{"a circle", `{"$ref":"#"}`, "", `{}`, "circular"},
		{"another document", `{"$ref":"other.json"}`, "", `{}`, "withheld"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := decide(t, boxOf(t, server{schema: c.schema}, c.rules), c.args)
			if (got.Verdict == policy.Refuse) != (c.refusal != "") || !strings.Contains(got.Reason, c.refusal) {
				t.Errorf("%s: %s; want a refusal only with %q", got.Verdict, got.Reason, c.refusal)
			}
		})
	}
}

func TestConfirmNamesNoFreeText(t *testing.T) {
	for property, isFree := range map[string]bool{
		`{"type":"integer"}`:                                     false,
		`{"type":["null","integer"]}`:                            false,
		`{"const":"low"}`:                                        false,
		`{"$ref":"#/$defs/level"}`:                               false,
		`{"allOf":[{"$ref":"#/$defs/level"}]}`:                   false,
		`{"anyOf":[{"$ref":"#/$defs/level"},{"type":"null"}]}`:   false,
		`{"anyOf":[{"$ref":"#/$defs/level"},{"type":"string"}]}`: true,
		`{"type":["integer","string"]}`:                          true,
		`{"not":{"type":"integer"}}`:                             true,
		`{"$ref":"#/properties/p"}`:                              true,
		`{}`:                                                     true,
	} {
		box := boxOf(t, server{schema: `{"properties":{"p":` + property + `},"$defs":{"level":{"enum":["low"]}}}`}, `confirm = "Set {args.p}?"`)
		told := 0
		box.Withheld = func(error) { told++ }
		for range 2 {
			if _, err := box.List("")[0].Listing(t.Context()); (err != nil) != isFree || (told == 1) != isFree {
				t.Errorf("%s: the error is %v, and the owner was told %d times", property, err, told)
			}
		}
	}
}

func TestWhatIsSetFromTheModelsWordsIsQuoted(t *testing.T) {
	box := boxOf(t, server{schema: `{}`}, `set = { account = "caller.account", title = "'Re: ' + args.subject" }`)
	plan, _, err := box.List("")[0].Plan(t.Context(), request.Call{Args: []byte(`{"account":"A-1","title":"Re: x"}`)})
	if err != nil || len(plan.Fields) != 2 || plan.Fields[0].Quoted || !plan.Fields[1].Quoted {
		t.Errorf("the fields are %+v, %v", plan.Fields, err)
	}
}

func TestARefusalTellsNothingOfTheRecords(t *testing.T) {
	box := boxOf(t, server{`{}`, map[string]string{
		`{"id":"own"}`:     `{"account":"A-1","plan":"basic"}`,
		`{"id":"other"}`:   `{"account":"A-2","plan":"basic"}`,
		`{"id":"partial"}`: `{}`,
		`{"id":"odd"}`:     `{"account":"A-1","plan":"secret"}`,
	}}, `facts.router = { tool = "get", args = { id = "args.id" } }
		require = ["router.account == caller.account"]
		ask_when = [{ if = "{'basic': true}[router.plan]", approver = "staff" }]`)
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		d := &door.Door{DB: open()}
		submit := func(id string) error {
			_, err := box.Submit(t.Context(), d, request.Call{Tool: "t", Caller: policy.Caller{Account: "A-1"}, Args: []byte(`{"id":"` + id + `"}`)})
			return err
		}
		if err := submit("own"); err != nil {
			t.Fatal(err)
		}
		missing, _ := errors.AsType[*door.Refusal](submit("missing"))
		for _, id := range []string{"other", "partial", "odd"} {
			if got, refused := errors.AsType[*door.Refusal](submit(id)); !refused || *got != *missing {
				t.Errorf("%s: %v; a missing record: %v", id, got, missing)
			}
		}
	})
}
