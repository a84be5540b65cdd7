package reference

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"

	"porta/internal/config"
)

var update = flag.Bool("update", false, "rewrite the reference page and the schema")

const root = "../.."

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func described(t *testing.T) File {
	file, err := Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestThePageAndTheSchemaAreCurrent(t *testing.T) {
	file := described(t)
	for name, want := range map[string][]byte{"docs/reference/configuration.md": file.Page(), "internal/setup/porta.schema.json": must(file.Schema())} {
		path := filepath.Join(root, name)
		if *update {
			if err := os.WriteFile(path, want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(must(os.ReadFile(path)), want) {
			t.Errorf("%s is out of date: run go test ./packaging/reference -update", name)
		}
	}
}

func TestAKeyNeedsAMeaning(t *testing.T) {
	if _, err := Read(t.TempDir()); err == nil || !strings.Contains(err.Error(), "has no meaning") {
		t.Errorf("with no comments to read, Read gives %v", err)
	}
}

func validator(t *testing.T) func(source string) error {
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(described(t).Schema()), &schema); err != nil {
		t.Fatal(err)
	}
	resolved := must(schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true}))
	return func(source string) error {
		document := map[string]any{}
		if err := toml.Unmarshal([]byte(source), &document); err != nil {
			return err
		}
		return resolved.Validate(document)
	}
}

func TestTheManualsExamplesValidate(t *testing.T) {
	validate := validator(t)
	if err := validate(string(must(os.ReadFile(root + "/examples/helpbot/porta.toml")))); err != nil {
		t.Error("helpbot: ", err)
	}
	examples := 0
	for _, page := range append(must(filepath.Glob(root+"/docs/*.md")), must(filepath.Glob(root+"/docs/reference/*.md"))...) {
		for _, block := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllSubmatch(must(os.ReadFile(page)), -1) {
			examples++
			if err := validate(string(block[1])); err != nil {
				t.Errorf("%s: %v, in\n%s", page, err, block[1])
			}
		}
	}
	if examples == 0 {
		t.Error("the manual has no examples")
	}
}

func TestTheSchemaAgreesWithPorta(t *testing.T) {
	validate := validator(t)
	for _, c := range []struct{ source, good, bad string }{
		{"[%s]", "sandbox", "sandbx"},
		{"ceilings.%s = '1h30m'", "time", "Time"},
		{"ceilings.time = %s", "'none'", "'soon'"},
		{"ceilings.memory = %s", "'1.5 GB'", "4096"},
		{"ceilings.tokens = %s", "2_000", "0"},
		{"ceilings.processes = %s", "'none'", "'many'"},
		{"ceilings.strict = %s", "true", "'true'"},
		{"sandbox.env = %s", "['CI']", "'CI'"},
		{"network.presets = ['%s']", "uv", "gems"},
		{"limits.rate = '%s'", "100 / 15m", "3/fortnight"},
		{"serve.%s = '127.0.0.1:1'", "listen", "site"},
		{"tools.t = { command = ['true'], %s = 'write' }", "effect", "rule"},
		{"tools.t = { command = ['true'], effect = '%s' }", "read", "harmless"},
		{"tools.t = { command = ['true'], args = { a = '%s' } }", "email", "float"},
		{"tools.t = { command = ['true'], budgets = [{ sum = '1', max = 1, %s = 'day' }] }", "per", "each"},
		{"notify = [{ mail = 'owner@example.com', on = ['%s'] }]", "run.ended", "run.began"},
	} {
		for value, want := range map[string]bool{c.good: true, c.bad: false} {
			source := strings.Replace(c.source, "%s", value, 1)
			_, parsing := config.Parse([]byte(source), config.Place{Root: "/project", Base: "/project", Home: "/home/owner"})
			if validating := validate(source); (parsing == nil) != want || (validating == nil) != want {
				t.Errorf("%s: porta says %v, and the schema %v", source, parsing, validating)
			}
		}
	}
}
